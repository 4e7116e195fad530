import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { hasCode, messageOf, RolloutStoreError } from '../../lib/base/errors.ts';
import type { AddResult } from '../../lib/shapes/store.ts';
import type { ConflictWatch } from './conflict-watch.ts';
import type { Membership } from './membership.ts';
import { bytesOf, idsOf, type Outgoing, splitIntoAdds } from './outgoing.ts';
import type { Remote } from './remote.ts';

interface Whereabouts {
  readonly record?: number;
  readonly spool?: { readonly path: string; readonly cure: string };
}

/** Some records were not acknowledged. Every other record of the call is stored. Sending these again is harmless. */
export class UnsentRecordsError extends RolloutStoreError {
  readonly ids: readonly string[];
  /** The folder in which a background writer has kept some of them, if it has. */
  readonly spool: string | undefined;

  constructor(ids: readonly string[], cause: unknown, { record, spool }: Whereabouts = {}) {
    const named =
      ids
        .slice(0, 5)
        .map((id) => JSON.stringify(id))
        .join(', ') + (ids.length > 5 ? ', …' : '');
    const code = cause instanceof RolloutStoreError ? cause.code : 'INTERNAL';
    const kept = spool ? `. What could be kept is in the spool ${spool.path}; ${spool.cure}` : '';
    super(code, `${ids.length} record(s) were not acknowledged (${named}): ${messageOf(cause)}${kept}`, {
      cause,
      record,
    });
    this.ids = ids;
    this.spool = spool?.path;
  }
}

/** A rewind has ended the attempt that these records belong to. `store.rejoin()` takes the current one for later adds. */
export class FencedError extends UnsentRecordsError {}

export const unsent = (ids: readonly string[], cause: unknown, where?: Whereabouts): UnsentRecordsError =>
  new (hasCode(cause, 'FENCED') ? FencedError : UnsentRecordsError)(ids, cause, where);

export interface Sending {
  readonly flush?: boolean;
  readonly conflicts?: ConflictWatch;
  /** Without one, the adds are never fenced. */
  readonly membership?: Membership;
  /** With this, a record that the server refuses is reported here, and the rest go on. */
  readonly skip?: (record: Outgoing, error: RolloutStoreError) => void;
}

/** One add, in the attempt that the client holds. Only an id that the caller chose can be taken, so only that is watched. */
export async function sendAdd(
  post: (attempt: number | undefined) => Promise<AddResult>,
  hasOwnIds: boolean,
  { conflicts, membership }: Sending,
): Promise<AddResult> {
  if (membership?.fence) throw membership.fence;
  const result = await post(membership?.attempt).catch((error) => {
    if (membership && hasCode(error, 'FENCED')) membership.fence = error;
    // The records are stored, and only their flush failed.
    if (hasOwnIds && error.writeToken) conflicts?.watch(error.writeToken);
    throw error;
  });
  membership?.hear(result.attempt);
  if (hasOwnIds) conflicts?.watch(result.write_token);
  return result;
}

/** Sends the records as one add after another, so that they are sealed in order. Answers the write tokens. */
export async function sendRecords(remote: Remote, records: readonly Outgoing[], sending: Sending): Promise<string[]> {
  const { flush, conflicts, skip } = sending;
  const tokens: string[] = [];
  const adds = splitIntoAdds(records);
  try {
    for (let add = adds[0]; add; add = adds[0]) {
      const body = await promisify(gzip)(Buffer.concat(add.map(({ line }) => line)), { level: 1 });
      const share = remote.transport.wireBytes / body.length;
      const smaller = share < 1 ? splitIntoAdds(add, 0.8 * share * bytesOf(add)) : [];
      if (smaller.length > 1) {
        adds.splice(0, 1, ...smaller);
        continue;
      }
      // The last seal takes in the earlier adds too.
      const query = { flush: (flush && adds.length === 1) || undefined };
      const post = (attempt?: number): Promise<AddResult> =>
        remote.postAnySize('/records', body, { ...query, attempt });
      const hasOwnIds = add.some(({ hasOwnId }) => hasOwnId);
      try {
        tokens.push((await sendAdd(post, hasOwnIds, sending)).write_token);
        adds.shift();
      } catch (error) {
        if (!(skip && error instanceof RolloutStoreError) || error.code === 'FENCED') throw error;
        const bad = add[error.record ?? -1];
        if (!bad) throw error;
        skip(bad, error);
        const rest = add.filter((record) => record !== bad);
        // In halves, or a batch full of bad records would go whole once for each of them.
        adds.splice(0, 1, ...splitIntoAdds(rest, bytesOf(rest) / 2));
      }
    }
  } catch (error) {
    // With a write token, the records are safe and only the flush failed.
    if (hasCode(error, 'OVERLOADED') && (error as RolloutStoreError).writeToken) throw error;
    // The server counts from the start of its request.
    const index = (error as RolloutStoreError).record;
    const bad = index === undefined ? undefined : adds[0]?.[index];
    throw unsent(idsOf(adds.flat()), error, { record: bad && records.indexOf(bad) });
  }
  if (flush) await conflicts?.check();
  return tokens;
}
