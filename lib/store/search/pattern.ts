// A regular expression whose search can pause inside a text, and gives up on one that would take too long.

import { RE2JS } from 're2js';
import { messageOf, quote, RolloutStoreError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { BadValue } from '../../record/bad-value.ts';
import { Automaton, EDGE, MATCHED, type State } from './automaton.ts';

const MAX_PATTERN_LENGTH = 1000;
const MAX_PROGRAM_SIZE = 5000;
/** A step is one instruction of the program tried at one character. The library is given this many at most. */
const STEPS_AT_ONCE = 2 ** 21;
const STEPS_PER_PAUSE = 50_000;
/** How long searches that cannot pause may keep the processor. */
const MAX_UNPAUSED_MS = 1000;

let unpausedMs = 0;

export class Pattern {
  readonly #compiled: RE2JS;
  #automaton: Automaton | undefined;
  /** Set by the first text that takes too many steps, which ends the searches that run beside it too. */
  #failure: RolloutStoreError | undefined;

  constructor(source: string) {
    const tooLarge = (): BadValue => new BadValue('the regular expression is too large; shorten it, or its {counts}');
    if (source.length > MAX_PATTERN_LENGTH) throw tooLarge();
    try {
      this.#compiled = RE2JS.compile(source.toWellFormed());
    } catch (error) {
      throw new BadValue(
        `${messageOf(error).slice(0, 200)}; write it in RE2's syntax, which has no look-around or back-references`,
      );
    }
    if (this.#compiled.programSize() > MAX_PROGRAM_SIZE) throw tooLarge();
  }

  /** Yields wherever it may be paused, or dropped. `position` is that of the text's record. */
  *search(text: string, position?: number): Generator<void, boolean> {
    if (text.length * this.#compiled.programSize() <= STEPS_AT_ONCE) return this.#compiled.test(text);
    this.#automaton ??= new Automaton(this.#compiled);
    const automaton = this.#automaton;
    const place: Place = { at: 0, state: automaton.start() };
    for (let steps = 0; steps <= LIMITS.patternSteps && !this.#failure; yield) {
      steps += advance(automaton, text, place);
      if (place.state === MATCHED) return true;
      if (place.at === text.length) return automaton.step(place.state, EDGE) === MATCHED;
    }
    this.#failure ??= this.#tooSlow(position === undefined ? 'a text' : `the record at position ${position}`);
    throw this.#failure;
  }

  /** For a caller that cannot pause. It is refused once such searches have held up everything else for too long. */
  test(text: string): boolean {
    const search = this.search(text);
    for (;;) {
      const beganMs = performance.now();
      const { done, value } = search.next();
      if (unpausedMs === 0)
        queueMicrotask(() => {
          unpausedMs = 0;
        });
      unpausedMs += performance.now() - beganMs;
      if (unpausedMs > MAX_UNPAUSED_MS) throw this.#tooSlow("the rollouts' columns");
      if (done) return value;
    }
  }

  #tooSlow(subject: string): RolloutStoreError {
    return new RolloutStoreError(
      'TOO_LARGE',
      `The regular expression ${quote(this.#compiled.pattern())} takes too long on ${subject}; ` +
        'lower its {counts}, or write * or + in their place',
      { timedOut: true },
    );
  }
}

interface Place {
  at: number;
  state: State;
}

/** Moves `place` on, until it is time for a pause. Answers how many steps that took. */
function advance(automaton: Automaton, text: string, place: Place): number {
  let { at, state } = place;
  const [from, before] = [at, automaton.steps];
  while (at < text.length && state !== MATCHED && at - from + automaton.steps - before < STEPS_PER_PAUSE) {
    const rune = text.codePointAt(at) as number;
    state = automaton.step(state, rune);
    at += rune > 0xffff ? 2 : 1;
  }
  Object.assign(place, { at, state });
  return automaton.steps - before;
}
