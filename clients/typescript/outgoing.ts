import { randomUUID } from 'node:crypto';
import { invalid, RolloutStoreError } from '../../lib/base/errors.ts';
import { LIMITS, MIB } from '../../lib/base/limits.ts';
import { sum } from '../../lib/base/lists.ts';
import { invalidAt, naming } from '../../lib/record/bad-value.ts';
import { checkRecord } from '../../lib/record/check.ts';
import { readJsonRecord } from '../../lib/record/json/record.ts';
import { JsonScanner } from '../../lib/record/json/scanner.ts';
import { inputJson, type RecordInput } from '../../lib/record/plain.ts';

/** A record without an id gets a random one, before the first try, so that a retry stores nothing twice. */
export type NewRecord = Omit<RecordInput, 'id'> & { readonly id?: RecordInput['id'] | null };

/** A record that has passed the server's own checks, ready to send. */
export interface Outgoing {
  readonly id: string;
  /** Only an id that the caller chose can be taken already. */
  readonly hasOwnId: boolean;
  readonly rolloutId: string;
  readonly hasPayload: boolean;
  /** JSON and a line feed. */
  readonly line: Buffer;
}

/** Tokens and logprobs compress to about a third, so this mostly fits in one request. */
export const TARGET_BYTES = 8 * MIB;

export function identify(records: readonly NewRecord[]): RecordInput[] {
  if (!Array.isArray(records)) throw invalid('records: expected a list of records');
  return records.map((record) => ({ ...record, id: record?.id ?? randomUUID() }));
}

export const prepareAll = (records: readonly NewRecord[]): Outgoing[] =>
  identify(records).map((record, index) => ({
    ...prepareJson(inputJson(record, index), index),
    hasOwnId: record.id === records[index]?.id,
  }));

/** For a record that is JSON already. Its bytes are sent as they are, so no digit is lost on the way. A number is the record's index. */
export function prepareJson(json: string | Uint8Array, place: string | number): Outgoing {
  const line = Buffer.concat([Buffer.from(json), Buffer.from('\n')]);
  // Compressing incompressible bytes adds a little.
  if (line.length > LIMITS.decodedBytes - MIB) {
    const { message, record } = invalidAt(
      place,
      `: over ${LIMITS.decodedBytes / MIB - 1} MiB as JSON; split it into several records`,
    );
    throw new RolloutStoreError('TOO_LARGE', message, { record });
  }
  const scanner = new JsonScanner(line);
  const { id, rollout_id, binary_payload } = naming(place, () => {
    const row = readJsonRecord(scanner);
    scanner.finish();
    return checkRecord(row);
  });
  return { id, hasOwnId: true, rolloutId: rollout_id, hasPayload: binary_payload !== undefined, line };
}

export const idsOf = (records: readonly { id: string }[]): string[] => records.map(({ id }) => id);

export const bytesOf = (records: readonly Outgoing[]): number => sum(records, ({ line }) => line.length);

/**
 * Cuts records into adds, in order. Unless a limit forces it, a cut falls only where no rollout has records on both
 * sides, since a group could otherwise freeze on a reward from before the rest of its rollout. Interleaved rollouts
 * that no add can hold go rollout by rollout instead.
 */
export function splitIntoAdds(records: readonly Outgoing[], targetBytes = TARGET_BYTES): Outgoing[][] {
  const adds: Outgoing[][] = [];
  const lastOf = new Map(records.map(({ rolloutId }, index) => [rolloutId, index]));
  const endOf = ({ rolloutId }: Outgoing): number => lastOf.get(rolloutId) ?? 0;
  let [start, rolloutStart, bytes, payloads, openUntil] = [0, 0, 0, 0, -1];
  for (const [index, record] of records.entries()) {
    if (index > openUntil) rolloutStart = index;
    openUntil = Math.max(openUntil, endOf(record));
    bytes += record.line.length;
    payloads += Number(record.hasPayload);
    const isOverLimit = (): boolean =>
      bytes > LIMITS.decodedBytes - MIB || payloads > LIMITS.payloads || index - start >= LIMITS.records;
    const cutAt = (cut: number): void => {
      adds.push(records.slice(start, cut));
      const rest = records.slice(cut, index + 1);
      [start, bytes, payloads] = [cut, bytesOf(rest), rest.filter(({ hasPayload }) => hasPayload).length];
    };
    if (rolloutStart > start && (bytes > targetBytes || isOverLimit())) cutAt(rolloutStart);
    if (!isOverLimit()) continue;
    const byRollout = records.toSorted((a, b) => endOf(a) - endOf(b));
    if (byRollout.some((moved, at) => moved !== records[at])) return splitIntoAdds(byRollout, targetBytes);
    cutAt(index);
  }
  return start < records.length ? [...adds, records.slice(start)] : adds;
}
