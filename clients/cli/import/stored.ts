import { hasCode } from '../../../lib/base/errors.ts';
import type { RolloutRecord } from '../../../lib/record/plain.ts';
import type { Outgoing } from '../../typescript/outgoing.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { flushFully } from '../command.ts';
import { canonicalJson, type Members, parseRow } from './json.ts';
import type { Origin, Part } from './part.ts';

// What the store holds already.

/** So that a request fits in a URL. */
const VALUES_PER_REQUEST = 100;
/** What depends on how a row is read. Its text and tokens follow from its id. */
const READING = [
  'role',
  'parent_id',
  'step',
  'dataset',
  'problem_id',
  'group_id',
  'reward',
  'advantage',
  'stop_reason',
  'metrics',
  'rationale',
  'metadata',
] as const;

/** The first record of a rollout, or of one of its turns. */
export interface Stored {
  readonly id: string;
  /** Its step, or else its problem. */
  readonly at: number | string;
  readonly dataset: string;
  readonly origin?: Origin;
}

/** Whether the store is there and has records. It makes them all visible. */
export async function isInUse(store: StoreClient): Promise<boolean> {
  try {
    return (await flushFully(store)).version > 0;
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return false;
    throw error;
  }
}

async function* recordsWith(
  store: StoreClient,
  key: string,
  values: readonly (number | string)[],
  columns: readonly string[],
  filters = {},
): AsyncGenerator<RolloutRecord> {
  for (let at = 0; at < values.length; at += VALUES_PER_REQUEST)
    yield* store.records({
      filters: { ...filters, [key]: { in: values.slice(at, at + VALUES_PER_REQUEST) } },
      columns: ['rollout_id', ...columns],
    });
}

export async function storedAt(store: StoreClient, places: Set<Stored['at']>, hasTurns: boolean): Promise<Stored[]> {
  const stored: Stored[] = [];
  const columns = ['step', 'problem_id', 'dataset', 'sequence_order', 'user_metadata'];
  for (const key of ['step', 'problem_id']) {
    const values = [...places].filter((at) => (typeof at === 'number') === (key === 'step'));
    for await (const record of recordsWith(store, key, values, columns, hasTurns ? {} : { sequence_order: 0 })) {
      const { rollout_id: id = '', step, problem_id = '', dataset = 'train', sequence_order } = record;
      const origin = readOrigin(record.user_metadata);
      if ((origin || sequence_order === 0) && (key === 'step' || step === undefined))
        stored.push({ id, at: step ?? problem_id, dataset, origin });
    }
  }
  return stored;
}

/** Other writers may have put anything there. */
function readOrigin(text = ''): Origin | undefined {
  try {
    const origin = JSON.parse(text).imported;
    return typeof origin.file === 'string' && Array.isArray(origin.folder) ? origin : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The parts that the store lacks. A rollout that it has in another reading goes into `changed`, and must not be sent,
 * since any records beyond the stored ones would be appended to them.
 */
export async function missingFrom(store: StoreClient, parts: readonly Part[], changed: Set<string>): Promise<Part[]> {
  const ids = new Set(parts.flatMap(({ id, origin }) => (origin ? id : [])));
  const readings = new Map<string, string>();
  for await (const record of recordsWith(store, 'rollout_id', [...ids], [...READING, 'num_output_tokens']))
    readings.set(record.id, readingOf(record as unknown as Members));
  const isChanged = ({ id, line }: Outgoing): boolean =>
    readings.has(id) && readings.get(id) !== readingOf(parseRow(line) as Members);
  for (const { id, records } of parts) if (records.some(isChanged)) changed.add(id);
  return parts.filter(({ id, records }) => !changed.has(id) && records.some((record) => !readings.has(record.id)));
}

/** Spelled alike for a record as it is sent and as it comes back: NaN is quoted then, and a lone surrogate replaced. */
function readingOf(record: Members): string {
  const tokens =
    record.num_output_tokens ?? (Array.isArray(record.output_tokens) ? record.output_tokens.length : undefined);
  return canonicalJson([...READING.map((name) => record[name]), tokens])
    .replace(/"(NaN|-?Infinity)"/g, '$1')
    .replace(/\\ud[89a-f][0-9a-f]{2}/g, '\ufffd');
}
