import { invalid, RolloutStoreError } from '../base/errors.ts';
import { LIMITS, MIB } from '../base/limits.ts';
import { sum } from '../base/lists.ts';
import { BadValue, under } from './bad-value.ts';
import type { Row, SentRecord } from './fields.ts';
import { oversizedField } from './json/size.ts';

// The rules that hold whatever form the records came in.

export function checkRecord(row: Row): SentRecord {
  for (const name of ['id', 'rollout_id', 'group_id', 'parent_id'] as const) {
    const value = row[name];
    if (value === undefined && name !== 'id' && name !== 'rollout_id') continue;
    const bytes = value === undefined ? 0 : Buffer.byteLength(value);
    if (bytes > 0 && bytes <= LIMITS.idBytes) continue;
    const found = value === undefined ? 'required' : `has ${bytes} bytes`;
    throw under(`.${name}`, new BadValue(`${found}; give text of 1 to ${LIMITS.idBytes} bytes`));
  }
  const largest = oversizedField(row, LIMITS.recordJsonBytes);
  if (largest) {
    const problem = `makes the record over ${LIMITS.recordJsonBytes / MIB} MiB as JSON, which no reply could hold`;
    throw under(`.${largest}`, new BadValue(`${problem}; split it, or send it as binary_payload`));
  }
  return row as SentRecord;
}

export function checkRecordCount(count: number): void {
  if (count > LIMITS.records) throw tooMany(LIMITS.records, 'records');
}

export function checkBatch(records: readonly SentRecord[]): void {
  if (records.length === 0) throw invalid('records: empty; send at least one record');
  checkRecordCount(records.length);
  const payloads = records.filter((record) => record.binary_payload !== undefined).length;
  if (payloads > LIMITS.payloads) throw tooMany(LIMITS.payloads, 'payloads');
  const counts = new AddCounts();
  counts.add(
    'metricValues',
    sum(records, ({ metrics }) => metrics?.size ?? 0),
  );
  counts.add(
    'relationships',
    sum(records, ({ relationships }) => relationships?.length ?? 0),
  );
}

const COUNTED = {
  metricValues: 'metric values',
  relationships: 'relationships',
  metadataValuesInAdd: 'values in metadata',
} as const;

/** What one add holds so far, so that too much is refused while it is read. */
export class AddCounts {
  readonly #counts = { metricValues: 0, relationships: 0, metadataValuesInAdd: 0 };

  add(kind: keyof typeof COUNTED, count: number): void {
    this.#counts[kind] += count;
    if (this.#counts[kind] > LIMITS[kind]) throw tooMany(LIMITS[kind], COUNTED[kind]);
  }
}

export function tooMany(limit: number, things: string): RolloutStoreError {
  return new RolloutStoreError('TOO_LARGE', `records: more than ${limit} ${things} in one add; split the batch`);
}
