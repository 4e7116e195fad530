import type { Hash } from 'node:crypto';
import { hashCanonical } from './canonical.ts';
import type { ImportOptions, Rollout } from './format.ts';
import { canonicalJson, digest, type Members } from './json.ts';

export interface Ids {
  readonly id: string;
  /** Those under which version 0.1 stored the same rows, where they are others. */
  readonly formerIds: readonly string[];
  /** The `sequence_order` of the row's first record. */
  readonly start: number;
  /** For a later turn of a rollout: the name of its own row. */
  readonly turn?: string;
}

type Scope = Pick<ImportOptions, 'dataset' | 'step'>;

/** Version 0.1 read no row without one of these. */
const FORMER_KEYS = ['responses_create_params', 'steps', 'prompt', 'input', 'messages'];

/**
 * Names one file's rollouts. Content alone would merge the identical samples of a group, and a path or a line number
 * would change when the file is moved or saved again. So an id is the row's content, the step and dataset that the row
 * itself does not hold, and the count of equal rows before it. Stores hold these ids: the recipe must not change.
 */
export class RolloutIds {
  readonly #copies = new Map<string, number>();
  readonly #open = new Map<string, { id: string; turns: Set<number> }>();

  /** `flags` is what the command line set, and `scope` adds what the path says. */
  next(row: Members, { identity, formerRows, turn }: Rollout, flags: Scope, scope: Scope): Ids {
    const isAsBefore = identity === undefined && scope.dataset === flags.dataset && scope.step === flags.step;
    const begun = hashCanonical(identity ?? row, '[');
    const own = this.#name(begun, scope, 'now');
    const former = isAsBefore
      ? [own]
      : (formerRows ?? [row])
          .filter((old) => FORMER_KEYS.some((key) => key in old))
          .map((old) => this.#name(identity === undefined ? begun : hashCanonical(old, '['), flags, 'then'));

    let id = own;
    if (turn) {
      const open = this.#open.get(turn.of);
      // A turn that comes a second time starts another rollout.
      if (open && !open.turns.has(turn.start)) id = open.id;
      else this.#open.set(turn.of, { id, turns: new Set() });
      this.#open.get(turn.of)?.turns.add(turn.start);
    }
    return {
      id,
      formerIds: former.filter((old) => old !== id),
      start: turn?.start ?? 0,
      turn: turn && (turn.start > 0 || own !== id) ? own : undefined,
    };
  }

  /** The hash is of the list `[row,dataset,step]`, and `begun` has taken it up to the first comma. */
  #name(begun: Hash, { dataset, step }: Scope, series: string): string {
    const content = begun
      .copy()
      .update(`,${canonicalJson(dataset)},${canonicalJson(step)}]`)
      .digest('hex')
      .slice(0, 32);
    const before = this.#copies.get(series + content) ?? 0;
    this.#copies.set(series + content, before + 1);
    return digest([content, before], 24);
  }
}
