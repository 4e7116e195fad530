// What a seal sets aside goes into one folder, named <revision>-<random>-<the previous folder's random part>. The
// manifest names the newest, so one LIST shows which folders belong to committed seals, and the manifest stays small.

import pMap from 'p-map';
import { bornAt, byFolder, prefixOf } from '../../format/keys.ts';
import type { Manifest } from '../../format/manifest.ts';
import { checkedBody, withChecksum } from '../../format/packed.ts';
import { encodeSegment } from '../../format/segment.ts';
import * as arrow from '../../record/arrow/apache.cjs';
import { decodeRows } from '../../record/arrow/decode.ts';
import type { CompleteRecord } from '../../record/complete.ts';
import { listAll, type StoredObject } from '../../storage/object-store.ts';
import type { SetAside, Store } from '../state/runtime.ts';

export const REPORT_FILE = 'report.json';
export const CONFLICTS_FILE = 'conflicts.arrow';
const FIRST = '0';

/** An empty file, so that the same LIST also says how many of a write's records conflicted, or were fenced. */
export const asideSign = (segment: string, { kind, rows }: SetAside): string => `${segment}.${kind}-${rows}`;

export interface RejectionReport {
  readonly atMs: number;
  /** In the order of the rows in the conflicts file. An erasure leaves an empty id in place of each that it removes. */
  readonly conflictingIds: readonly string[];
  /** How many of those, at the end, were fenced and did not conflict. */
  readonly fenced?: number;
  /** Each is copied beside the report, under its own name. */
  readonly damaged: readonly { readonly segment: string; readonly rows: number; readonly reason: string }[];
}

/** Formats 1 and 2 have these two files bare. */
const bodyOf = (file: Uint8Array): Uint8Array => (file[0] === 0x1f ? checkedBody(file) : file);

export const encodeReport = (report: RejectionReport): Uint8Array => withChecksum(Buffer.from(JSON.stringify(report)));
export const decodeReport = (file: Uint8Array): RejectionReport => JSON.parse(Buffer.from(bodyOf(file)).toString());

export const encodeConflicts = (records: readonly CompleteRecord[]): Uint8Array => withChecksum(encodeSegment(records));

export function decodeConflicts(file: Uint8Array): CompleteRecord[] {
  const records = decodeRows<CompleteRecord>(arrow.tableFromIPC(bodyOf(file)).batches);
  // Arrow takes some bytes that are no stream for an empty one.
  if (records.length === 0) throw new Error(`${CONFLICTS_FILE} has no record`);
  return records;
}

export interface Rejections {
  /** Folder paths, oldest first. */
  readonly committed: readonly string[];
  /** False if a committed folder is missing, and with it the way to the older ones. */
  readonly isWhole: boolean;
  readonly folders: ReadonlyMap<string, readonly StoredObject[]>;
}

/** Answers the value for the manifest's `lastRejection`. */
export async function writeRejection(
  store: Store,
  manifest: Manifest,
  report: RejectionReport,
  files: ReadonlyMap<string, Uint8Array>,
): Promise<string> {
  const random = store.randomId();
  const path = `${prefixOf('rejected', store.storeId)}${manifest.revision}-${random}-${manifest.lastRejection ?? FIRST}`;
  const all = new Map(files).set(REPORT_FILE, encodeReport(report));
  // Only if absent: a retry that lands late must not undo an erasure.
  await pMap(all, ([name, body]) => store.objects.swap(`${path}/${name}`, body, undefined), { concurrency: 16 });
  return random;
}

/** Read the manifest first: whatever it names was written before it, so the LIST cannot miss it. */
export async function listRejections(store: Store, manifest: Manifest): Promise<Rejections> {
  const folders = byFolder(await listAll(store.objects, prefixOf('rejected', store.storeId)));
  const byRandom = new Map([...folders.keys()].map((path) => [path.split('-').at(-2), path]));
  const committed: string[] = [];
  let random = manifest.lastRejection ?? FIRST;
  for (let path = byRandom.get(random); path && committed.length < folders.size; path = byRandom.get(random)) {
    committed.push(path);
    random = path.slice(path.lastIndexOf('-') + 1);
  }
  return { committed: committed.reverse(), isWhole: random === FIRST, folders };
}

/** What seals have set aside, by the name of its segment. */
export async function setAsideOf(store: Store, manifest: Manifest): Promise<ReadonlyMap<string, SetAside>> {
  if (!manifest.lastRejection) return new Map();
  const cacheKey = `${store.storeId}/${manifest.lastRejection}`;
  const cached = store.writeOutcomes.get(cacheKey);
  if (cached) return cached;
  const { committed, folders } = await listRejections(store, manifest);
  const outcomes = new Map<string, SetAside>();
  for (const { key } of committed.flatMap((path) => folders.get(path) ?? [])) {
    const [, name, kind = 'damaged', rows = 0] = /\/(\d[^/]+\.arrow)(?:\.(conflicts|fenced)-(\d+))?$/.exec(key) ?? [];
    if (name && !outcomes.has(name)) outcomes.set(name, { kind: kind as SetAside['kind'], rows: Number(rows) });
  }
  store.writeOutcomes.set(cacheKey, outcomes);
  return outcomes;
}

/** The files of seals that lost. Another seal has committed since each began, so none of them ever can. */
export function abandonedFiles({ committed, isWhole, folders }: Rejections, manifest: Manifest): string[] {
  if (!isWhole) return [];
  const kept = new Set(committed);
  return [...folders]
    .filter(([path]) => !kept.has(path) && bornAt(path) < manifest.sealedAt)
    .flatMap(([, files]) => files.map(({ key }) => key));
}
