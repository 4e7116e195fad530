import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { hasCode } from '../../../lib/base/errors.ts';
import { rangeOf } from '../../../lib/base/lists.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { counted } from '../terminal.ts';
import { type Holdings, keyOf, type Slot } from './holdings.ts';
import { startOf, withoutStart } from './path.ts';
import type { Report } from './report.ts';
import { isInUse, type Stored, storedAt } from './stored.ts';

// The store shows what a file holds now. Each rollout names the file that it came from, so an import keeps no state, and
// touches nothing of other files.
//
// The earlier attempt is hidden before the later one is sent. So a group never has members of both, and undoing the
// rewind gives the store as it was before the import.

const IDS_PER_REWIND = 100_000;

const isGone = (path: string): Promise<boolean> =>
  stat(path).then(
    () => false,
    (error) => hasCode(error, 'ENOENT'),
  );

type PathsByMark = ReadonlyMap<string, string>;

/**
 * Hides the rollouts that a later attempt replaces, by what the files have gained since the last call, and answers
 * whether there were any. With no store it only compares the files with each other.
 */
export async function replace(
  store: StoreClient | undefined,
  files: readonly Holdings[],
  report: Report,
): Promise<boolean> {
  const all = files.flatMap(({ slots }) => [...slots.values()]);
  const places = new Set(all.flatMap(({ state, at }) => (state === 'unchecked' ? [at] : [])));
  if (places.size === 0) return false;
  const slots = all.filter(({ at }) => places.has(at));
  const hasTurns = slots.some((slot) => slot.hasTurns);
  const stored = store && (await isInUse(store)) ? await storedAt(store, places, hasTurns) : [];
  const folders = new Map(all.flatMap(({ home }) => home?.marks.map((mark) => [mark, home.path] as const) ?? []));
  await supersede(slots, stored, folders, report);

  const current = slots.filter(({ state }) => state !== 'superseded');
  const held = new Set(current.flatMap(({ keys }) => [...keys]));
  const storedKeys = new Set(stored.map(({ id, origin }) => keyOf(id, origin)));
  const fresh = current.filter(
    ({ state, keys }) => state === 'unchecked' && [...keys].some((key) => !storedKeys.has(key)),
  );
  // A file that is not whole, and has nothing new, may only be on its way to what it was.
  const whole = files.flatMap(({ isWhole, slots }) => (isWhole ? [...slots.values()] : []));
  const claims = new Set(
    [...fresh, ...whole].filter(({ state }) => state === 'unchecked').map((slot) => nameOf(slot, folders)),
  );
  const abandoned = new Set(files.flatMap(({ abandoned }) => [...abandoned]));
  const others = stored.filter(({ id, origin }) => !held.has(keyOf(id, origin)));
  const isStale = (one: Stored): boolean => abandoned.has(one.id) || (!!one.origin && claims.has(nameOf(one, folders)));

  const [stale, kept] = [others.filter(isStale), others.filter((one) => !isStale(one))];
  if (store && stale.length > 0) await hide(store, stale, report);
  if (store) doubt(store, fresh, kept, report);
  for (const slot of current) slot.state = 'checked';
  return stale.length > 0;
}

/** The path of a rollout's file, if its folder is one of those that are imported. */
function pathOf({ origin }: Slot | Stored, folders: PathsByMark): string {
  const folder = origin?.folder?.map((mark) => folders.get(mark)).find(Boolean);
  return folder ? join(folder, origin?.file ?? '') : '';
}

/** Equal for the attempts at the same thing. */
const nameOf = (one: Slot | Stored, folders: PathsByMark): string =>
  JSON.stringify([one.origin?.file && withoutStart(pathOf(one, folders)), one.origin?.dataset, one.at]);

/** Of a trainer's numbered starts, the last that ran a step holds, in whichever order they are imported. */
async function supersede(slots: Slot[], stored: Stored[], folders: PathsByMark, report: Report): Promise<void> {
  const last = new Map<string, string>();
  for (const one of [...slots, ...stored]) {
    const [name, file] = [nameOf(one, folders), pathOf(one, folders)];
    if (startOf(file) > startOf(last.get(name) ?? '') && !(await isGone(file))) last.set(name, file);
  }
  for (const slot of slots) {
    const [file, later = ''] = [pathOf(slot, folders), last.get(nameOf(slot, folders))];
    if (startOf(later) <= startOf(file)) continue;
    slot.state = 'superseded';
    report.note(`The steps of ${dirname(file)} that ${dirname(later)} ran again are left out.`);
  }
}

async function hide(store: StoreClient, stale: readonly Stored[], report: Report): Promise<void> {
  const ids = [...new Set(stale.map(({ id }) => id))];
  const [first, last] = rangeOf(stale.flatMap(({ at }) => (typeof at === 'number' ? [at] : []))) ?? [];
  const where = first === undefined ? '' : first === last ? ` of step ${first}` : ` of steps ${first} to ${last}`;
  const undo = ids.length > IDS_PER_REWIND ? `--to ${(await store.info()).version}` : '--undo';
  let attempt = 0;
  for (let at = 0; at < ids.length; ) {
    try {
      ({ attempt } = await store.rewind({ rollout_ids: ids.slice(at, at + IDS_PER_REWIND) }));
      at += IDS_PER_REWIND;
    } catch (error) {
      // Another import's rewind came between.
      if (!hasCode(error, 'ALREADY_EXISTS')) throw error;
    }
  }
  report.forget(ids);
  report.counts.replaced_rollouts += ids.length;
  report.note(
    `Attempt ${attempt} replaces ${counted(ids.length, 'rollout')}${where} that the files have since overwritten. ` +
      `To undo that, run "rollout-store rewind ${store.name} ${undo}".`,
  );
}

/** Rollouts from no known file, or from one of the same name elsewhere, may be an earlier attempt too. */
function doubt(store: StoreClient, fresh: readonly Slot[], others: readonly Stored[], report: Report): void {
  const label = (at: Slot['at'], dataset: string, file?: string): string =>
    `${at} ${dataset} ${file && basename(file)}`;
  const labels = new Set(
    fresh.flatMap(({ at, datasets, origin }) =>
      [...datasets].flatMap((name) => [label(at, name), label(at, name, origin.file)]),
    ),
  );
  const rival = others.find(
    ({ at, dataset, origin }) => typeof at === 'number' && labels.has(label(at, dataset, origin?.file)),
  );
  if (!rival) return;
  report.note(
    `The store has rollouts of step ${rival.at} from elsewhere too, and keeps them. If they are an earlier attempt, ` +
      `run "rollout-store rewind ${store.name} --step ${rival.at}", and import again.`,
    'elsewhere',
  );
}
