// Reading what seals set aside.

import { quote, RolloutStoreError } from '../../base/errors.ts';
import type { Manifest } from '../../format/manifest.ts';
import type { CompleteRecord } from '../../record/complete.ts';
import { readPayload } from '../files/payload.ts';
import {
  CONFLICTS_FILE,
  decodeConflicts,
  decodeReport,
  listRejections,
  REPORT_FILE,
  type RejectionReport,
} from '../files/rejections.ts';
import type { Store } from '../state/runtime.ts';
import { writeToken } from './write-token.ts';

const REPORTS_AT_ONCE = 16;
const REASONS = {
  conflict: 'a different record already has this id',
  fenced: 'a rewind had ended the attempt in which it was sent',
};

export type RejectedItem = { readonly reason: string; readonly at: number; readonly path: string } & (
  | { readonly kind: 'conflict' | 'fenced'; readonly id: string }
  | { readonly kind: 'damaged_segment'; readonly write_token: string; readonly rows: number }
);

/** Oldest first, reading reports only as they are needed. `path` is `<rejection>/<item>`, as `fetchRejected` takes them. */
export async function* listRejected(store: Store, manifest: Manifest): AsyncGenerator<RejectedItem> {
  const itemsOf = async (folder: string): Promise<RejectedItem[]> => {
    const { atMs: at, conflictingIds, fenced = 0, damaged } = await readReport(store, folder);
    const rejection = folder.slice(folder.lastIndexOf('/') + 1);
    return [
      ...damaged.map(({ segment, rows, reason }): RejectedItem => {
        const write_token = writeToken(store.storeId, segment);
        return { kind: 'damaged_segment', write_token, rows, reason, at, path: `${rejection}/${segment}` };
      }),
      ...conflictingIds
        .map((id, index): RejectedItem => {
          const kind = index < conflictingIds.length - fenced ? 'conflict' : 'fenced';
          return { kind, id, reason: REASONS[kind], at, path: `${rejection}/${index}` };
        })
        .filter((_, index) => conflictingIds[index]),
    ];
  };
  const { committed } = await listRejections(store, manifest);
  for (
    let [start, count] = [0, 1];
    start < committed.length;
    start += count, count = Math.min(count * 2, REPORTS_AT_ONCE)
  ) {
    for (const items of await Promise.all(committed.slice(start, start + count).map(itemsOf))) yield* items;
  }
}

/** A conflicting or fenced record with its payload, or a damaged segment's bytes. */
export async function fetchRejected(
  store: Store,
  manifest: Manifest,
  rejection: string,
  item: string,
): Promise<CompleteRecord | Uint8Array> {
  const folder = (await listRejections(store, manifest)).committed.find((path) => path.endsWith(`/${rejection}`));
  const report = folder ? await readReport(store, folder) : undefined;
  if (report?.damaged.some(({ segment }) => segment === item)) {
    const body = await readFile(store, `${folder}/${item}`);
    if (body.length > 0) return body;
    throw new RolloutStoreError(
      'NOT_FOUND',
      'No byte of this segment is left: storage lost them all, or an erasure removed them. Send its records again.',
    );
  }
  const isConflict = folder && report && /^\d+$/.test(item) && report.conflictingIds[Number(item)];
  const record = isConflict ? (await readConflicts(store, folder))[Number(item)] : undefined;
  if (!record?.id)
    throw new RolloutStoreError(
      'NOT_FOUND',
      `Nothing was set aside as ${quote(`${rejection}/${item}`)}; use a url from the list`,
    );
  return record.blob ? { ...record, binary_payload: await readPayload(store, record.blob, record.id) } : record;
}

export async function readReport(store: Store, folder: string): Promise<RejectionReport> {
  return readDecoded(store, `${folder}/${REPORT_FILE}`, decodeReport);
}

export async function readConflicts(store: Store, folder: string): Promise<CompleteRecord[]> {
  return readDecoded(store, `${folder}/${CONFLICTS_FILE}`, decodeConflicts);
}

async function readDecoded<T>(store: Store, key: string, decode: (file: Uint8Array) => T): Promise<T> {
  const file = await readFile(store, key);
  try {
    return decode(file);
  } catch (cause) {
    throw new RolloutStoreError('INTERNAL', `${store.objects.uri(key)} is damaged. Put it back from a copy.`, {
      cause,
    });
  }
}

/** For an object that a committed record or seal needs. */
export async function readFile(store: Store, key: string): Promise<Uint8Array> {
  const body = await store.objects.get(key);
  if (body) return body;
  throw new RolloutStoreError('INTERNAL', `${store.objects.uri(key)} is missing. Run verify on the store.`);
}
