import { quote } from '../../base/errors.ts';
import { BadValue, naming } from '../bad-value.ts';
import { checkRecord, checkRecordCount } from '../check.ts';
import type { SentRecord } from '../fields.ts';
import { scanBody } from './encoding.ts';
import { readJsonRecord } from './record.ts';
import type { JsonScanner } from './scanner.ts';

const SHAPES = 'send {"records":[…]}, or one record a line as application/x-ndjson';

/** Reads `{"records":[…]}`. */
export function parseJsonBatch(body: Uint8Array): SentRecord[] {
  const scanner = scanBody(body);
  const records: SentRecord[] = [];
  naming('body', () => {
    scanner.require('object', '{"records":[…]}');
    scanner.object((key) => {
      if (key !== 'records') throw new BadValue(`unexpected key ${quote(key)}; ${SHAPES}`);
      naming('records', () => scanner.array(() => readNext(scanner, records)));
    });
    scanner.finish();
  });
  return records;
}

/** Reads one record a line. */
export function parseNdjsonBatch(body: Uint8Array): SentRecord[] {
  const scanner = scanBody(body);
  const records: SentRecord[] = [];
  for (; !scanner.atEnd(); scanner.takeByteOrderMark()) {
    const start = scanner.at;
    readNext(scanner, records, () => {
      scanner.at = start;
      return ` (line ${scanner.line()})`;
    });
  }
  return records;
}

/** For a file, or a body whose media type does not say: either of those, or a bare list. No record has a field named `records`. */
export function parseEitherBatch(body: Uint8Array): SentRecord[] {
  const scanner = scanBody(body);
  if (scanner.startsWith('[')) {
    const records: SentRecord[] = [];
    naming('records', () => {
      scanner.array(() => readNext(scanner, records));
      scanner.finish();
    });
    return records;
  }
  const isWrapped = scanner.take('{') && scanner.startsWith('"records"');
  return isWrapped ? parseJsonBatch(scanner.bytes) : parseNdjsonBatch(scanner.bytes);
}

function readNext(scanner: JsonScanner, records: SentRecord[], suffix?: () => string): void {
  checkRecordCount(records.length + 1);
  records.push(naming(records.length, () => checkRecord(readJsonRecord(scanner)), suffix));
}
