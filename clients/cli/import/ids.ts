import type { ImportOptions, Rollout } from './format.ts';
import { digest, type Members } from './json.ts';

/**
 * Names one file's rollouts. Content alone would merge the identical samples of a group, and a path or a line number
 * would change when the file is moved or saved again. So an id is the row's content, the step and dataset that the row
 * itself does not hold, and the count of equal rows before it. Stores hold these ids: the recipe must not change.
 */
export class RolloutIds {
  readonly #copies = new Map<string, number>();
  readonly #open = new Map<string, { id: string; turns: Set<number> }>();

  /** `start` is the `sequence_order` of the row's first record. A later turn of a rollout has its own row's name as `turn`. */
  next(row: Members, { identity, turn }: Rollout, { dataset, step }: Pick<ImportOptions, 'dataset' | 'step'>) {
    const content = digest([identity ?? row, dataset, step], 32);
    const before = this.#copies.get(content) ?? 0;
    this.#copies.set(content, before + 1);
    const own = digest([content, before], 24);
    if (!turn) return { id: own, start: 0 };

    const open = this.#open.get(turn.of);
    // A turn that comes a second time starts another rollout.
    const { id, turns } = open && !open.turns.has(turn.start) ? open : { id: own, turns: new Set<number>() };
    this.#open.set(turn.of, { id, turns: turns.add(turn.start) });
    return { id, start: turn.start, turn: turn.start > 0 || own !== id ? own : undefined };
  }
}
