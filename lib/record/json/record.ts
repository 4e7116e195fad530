import { quote } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { BadValue, under } from '../bad-value.ts';
import {
  FIELDS,
  type Field,
  ID,
  isFieldName,
  type Kind,
  type Relationship,
  type Row,
  setField,
  TEXT,
  unknownField,
  type Values,
} from '../fields.ts';
import { readMetrics } from '../metrics.ts';
import { toInteger } from '../numbers.ts';
import { timeFromEpochSeconds, timeFromText } from '../time.ts';
import { eachItem, readFloat, readFloat32List, readInt8List, readInt32List } from './lists.ts';
import { outlineOf } from './outline.ts';
import type { JsonScanner } from './scanner.ts';
import { readJsonText } from './values.ts';

export const JSON_READERS: { [K in Kind]: (scanner: JsonScanner, field: Field) => Values[K] } = {
  text: readText,
  int32: (scanner) => Number(toInteger(scanner.literal(), 32)),
  int64: (scanner) => toInteger(scanner.literal(), 64),
  position: (scanner) => Number(toInteger(scanner.literal(), 64)),
  float64: (scanner) => readFloat(scanner, 64),
  boolean: (scanner) => scanner.boolean(),
  time: (scanner) =>
    scanner.nextType() === 'number' ? timeFromEpochSeconds(scanner.literal()) : timeFromText(scanner.text()),
  int32_list: readInt32List,
  int8_list: readInt8List,
  float32_list: readFloat32List,
  relationships: readRelationships,
  metrics: readMetrics,
  json: readMetadata,
  bytes: readBase64,
};

/** The next JSON object as a record's fields, each checked against its kind. */
export function readJsonRecord(scanner: JsonScanner): Row {
  const row: Row = {};
  scanner.object((name) => {
    if (!isFieldName(name)) throw new BadValue(unknownField(name, 'put it under "metadata"'));
    try {
      if (row[name] !== undefined) throw new BadValue('given twice; keep one');
      if (name === 'position') readMetadata(scanner);
      else if (!scanner.takeNull()) setField(row, name, JSON_READERS[FIELDS[name].kind](scanner, FIELDS[name]));
    } catch (error) {
      throw under(`.${name}`, error);
    }
  });
  scanner.counts.add('metricValues', row.metrics?.size ?? 0);
  return row;
}

function readMetadata(scanner: JsonScanner): string {
  const { values } = outlineOf(scanner.bytes, scanner.at, LIMITS.metadataValues);
  if (values > LIMITS.metadataValues)
    throw new BadValue(`holds more than ${LIMITS.metadataValues} values; send the bulk of them as binary_payload`);
  scanner.counts.add('metadataValuesInAdd', values);
  return readJsonText(scanner);
}

function readText(scanner: JsonScanner, field: Field): string {
  if (field.numeric && scanner.nextType() === 'number') {
    const literal = scanner.literal();
    if (!/\d/.test(literal)) throw new BadValue(`expected text or a finite number, found ${literal}`);
    return literal;
  }
  const text = scanner.text();
  if (field.exact && !text.isWellFormed()) throw new BadValue('an id cannot hold a lone surrogate; use valid Unicode');
  return text.toWellFormed();
}

function readBase64(scanner: JsonScanner): Uint8Array {
  scanner.require('text', 'base64 text');
  const text = scanner.text().replace(/[\r\n]/g, '');
  const bytes = Buffer.from(text, 'base64');
  // Node skips what it cannot decode, so a length that falls short shows a stray character.
  const digits = text.length - (text.endsWith('==') ? 2 : text.endsWith('=') ? 1 : 0);
  if (/[^\w+/=-]/.test(text) || digits % 4 === 1 || bytes.length !== Math.floor((digits * 3) / 4)) {
    throw new BadValue('not valid base64; encode the bytes alone, with no "data:" prefix');
  }
  return bytes;
}

function readRelationships(scanner: JsonScanner): Relationship[] {
  const relationships: Relationship[] = [];
  eachItem(scanner, () => {
    scanner.counts.add('relationships', 1);
    relationships.push(readRelationship(scanner));
  });
  return relationships;
}

function readRelationship(scanner: JsonScanner): Relationship {
  const parts: Partial<Relationship> = {};
  scanner.object((key) => {
    if (key !== 'target_id' && key !== 'relation' && key !== 'weight') {
      throw new BadValue(`unknown key ${quote(key)}; a relationship has target_id, relation and weight`);
    }
    try {
      if (parts[key] !== undefined) throw new BadValue('given twice; keep one');
      if (key !== 'weight') parts[key] = readText(scanner, key === 'target_id' ? ID : TEXT);
      else if (!scanner.takeNull()) parts.weight = readFloat(scanner, 64);
    } catch (error) {
      throw under(`.${key}`, error);
    }
  });
  const { target_id, relation, weight } = parts;
  if (target_id === undefined || relation === undefined) throw new BadValue('needs both target_id and relation');
  return weight === undefined ? { target_id, relation } : { target_id, relation, weight };
}
