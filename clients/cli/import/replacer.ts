import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { hasCode } from '../../../lib/base/errors.ts';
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

/** Hides the rollouts that a later attempt replaces. With no store it only compares the files with each other. */
export class Replacer {
  readonly #store: StoreClient | undefined;
  readonly #report: Report;
  /** The paths of the folders that are imported, by their marks. */
  readonly #folders = new Map<string, string>();
  #hasDoubted = false;

  constructor(store: StoreClient | undefined, report: Report) {
    this.#store = store;
    this.#report = report;
  }

  /** Checks what the files have gained since the last call, and answers whether anything was hidden. */
  async replace(files: readonly Holdings[]): Promise<boolean> {
    const all = files.flatMap(({ slots }) => [...slots.values()]);
    const places = new Set(all.flatMap(({ state, at }) => (state === 'unchecked' ? [at] : [])));
    if (places.size === 0) return false;
    const slots = all.filter(({ at }) => places.has(at));
    const hasTurns = slots.some((slot) => slot.hasTurns);
    const stored = this.#store && (await isInUse(this.#store)) ? await storedAt(this.#store, places, hasTurns) : [];
    for (const { home } of all) if (home) for (const mark of home.marks) this.#folders.set(mark, home.path);
    await this.#supersede(slots, stored);

    const current = slots.filter(({ state }) => state !== 'superseded');
    const held = new Set(current.flatMap(({ keys }) => [...keys]));
    const storedKeys = new Set(stored.map(({ id, origin }) => keyOf(id, origin)));
    const fresh = current.filter(
      ({ state, keys }) => state === 'unchecked' && [...keys].some((key) => !storedKeys.has(key)),
    );
    // A file that is not whole, and has nothing new, may only be on its way to what it was.
    const whole = files.flatMap(({ isWhole, slots }) => (isWhole ? [...slots.values()] : []));
    const claims = new Set(
      [...fresh, ...whole].filter(({ state }) => state === 'unchecked').map((slot) => this.#nameOf(slot)),
    );
    const abandoned = new Set(files.flatMap(({ abandoned }) => [...abandoned]));
    const others = stored.filter(({ id, origin }) => !held.has(keyOf(id, origin)));
    const isStale = (one: Stored): boolean => abandoned.has(one.id) || (!!one.origin && claims.has(this.#nameOf(one)));

    const stale = others.filter(isStale);
    if (this.#store && stale.length > 0) await this.#hide(this.#store, stale);
    this.#doubt(
      fresh,
      others.filter((one) => !isStale(one)),
    );
    for (const slot of current) slot.state = 'checked';
    return stale.length > 0;
  }

  /** The path of a rollout's file, if its folder is one of those that are imported. */
  #pathOf({ origin }: Slot | Stored): string | undefined {
    const folder = origin?.folder?.map((mark) => this.#folders.get(mark)).find(Boolean);
    return folder && join(folder, origin?.file ?? '');
  }

  /** Equal for the attempts at the same thing. */
  #nameOf(one: Slot | Stored): string {
    const { origin, at } = one;
    return JSON.stringify([origin?.file && withoutStart(this.#pathOf(one) ?? ''), origin?.dataset, at]);
  }

  /** Of a trainer's numbered starts, the last that ran a step holds, in whichever order they are imported. */
  async #supersede(slots: readonly Slot[], stored: readonly Stored[]): Promise<void> {
    const last = new Map<string, string>();
    for (const one of [...slots, ...stored]) {
      const [name, file = ''] = [this.#nameOf(one), this.#pathOf(one)];
      if (startOf(file) > startOf(last.get(name) ?? '') && !(await isGone(file))) last.set(name, file);
    }
    for (const slot of slots) {
      const [file = '', later = ''] = [this.#pathOf(slot), last.get(this.#nameOf(slot))];
      if (startOf(later) <= startOf(file)) continue;
      slot.state = 'superseded';
      this.#report.note(`The steps of ${dirname(file)} that ${dirname(later)} ran again are left out.`);
    }
  }

  async #hide(store: StoreClient, stale: readonly Stored[]): Promise<void> {
    const ids = [...new Set(stale.map(({ id }) => id))];
    const steps = stale.flatMap(({ at }) => (typeof at === 'number' ? [at] : [])).sort((a, b) => a - b);
    const [first, last] = [steps[0], steps.at(-1)];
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
    this.#report.forget(ids);
    this.#report.counts.replaced_rollouts += ids.length;
    this.#report.note(
      `Attempt ${attempt} replaces ${counted(ids.length, 'rollout')}${where} that the files have since overwritten. ` +
        `To undo that, run "rollout-store rewind ${store.name} ${undo}".`,
    );
  }

  /** Rollouts from no known file, or from one of the same name elsewhere, may be an earlier attempt too. */
  #doubt(fresh: readonly Slot[], others: readonly Stored[]): void {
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
    if (!rival || this.#hasDoubted) return;
    this.#hasDoubted = true;
    this.#report.note(
      `The store has rollouts of step ${rival.at} from elsewhere too, and keeps them. If they are an earlier attempt, ` +
        `run "rollout-store rewind ${this.#store?.name} --step ${rival.at}", and import again.`,
    );
  }
}
