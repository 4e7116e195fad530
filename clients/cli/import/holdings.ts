import type { Home } from './home.ts';
import type { Origin, Part } from './part.ts';

/** What one file holds of a step, or, if its rows have no step, of a problem. */
export interface Slot {
  readonly origin: Origin;
  readonly home?: Home;
  readonly at: number | string;
  readonly datasets: Set<string>;
  readonly keys: Set<string>;
  /** Some rollout has several rows. */
  hasTurns?: boolean;
  /** `superseded` is a step that a later start of the trainer has run again. */
  state: 'unchecked' | 'checked' | 'superseded';
}

/** Names a row, both in a file and in the store. A rollout's id follows from its first turn alone. */
export const keyOf = (id: string, origin?: Origin): string => id + (origin?.turn ?? '');

const nameOf = ({ origin, at }: Part): string => JSON.stringify([origin?.file, origin?.dataset, at]);

/** The rollouts of one file, without their records. */
export class Holdings {
  readonly slots = new Map<string, Slot>();
  /** The rollouts of a log that a resume in it has left behind. */
  readonly abandoned = new Set<string>();
  /** False if rows may be missing, because they cannot be read or are not written yet. */
  isWhole = true;
  readonly #log: { step: number; id: string; slot: Slot }[] = [];

  add(part: Part): void {
    const { id, origin, home, at, logged, dataset = 'train' } = part;
    if (!origin || at === undefined) return;
    while (logged?.isResume && (this.#log.at(-1)?.step ?? -1) >= logged.step) {
      const earlier = this.#log.pop() as { id: string; slot: Slot };
      this.abandoned.add(earlier.id);
      earlier.slot.keys.delete(earlier.id);
      earlier.slot.state = 'unchecked';
    }
    const slot: Slot = this.slots.get(nameOf(part)) ?? {
      origin,
      home,
      at,
      datasets: new Set(),
      keys: new Set(),
      state: 'unchecked',
    };
    this.slots.set(nameOf(part), slot);
    slot.state = 'unchecked';
    slot.hasTurns ||= origin.turn !== undefined;
    slot.keys.add(keyOf(id, origin));
    slot.datasets.add(dataset);
    if (logged) this.#log.push({ step: logged.step, id, slot });
  }

  /** Whether a part is of the latest attempt that was seen. */
  isCurrent(part: Part): boolean {
    if (part.at === undefined) return true;
    const slot = this.slots.get(nameOf(part));
    return slot !== undefined && slot.state !== 'superseded' && slot.keys.has(keyOf(part.id, part.origin));
  }
}
