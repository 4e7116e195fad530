// Runs a program that re2js compiled, a character at a time, so that a search can pause inside a text. The library
// offers only searches that run to their end. No other file reaches into it.
//
// A state is the set of instructions that wait for the next character. States and the ways between them are kept while
// there is room, so most patterns soon take one look-up a character.

import type { RE2JS } from 're2js';

interface Instruction {
  readonly op: number;
  readonly out: number;
  readonly arg: number;
  matchRune(rune: number): boolean;
}

interface Program {
  readonly start: number;
  readonly inst: readonly Instruction[];
}

export interface State {
  readonly waiting: readonly number[];
  /** Stands for the character before, as far as `^` and `\b` can tell. */
  readonly before: number;
  /** By character. Only a state that is kept has it. */
  readonly next?: Map<number, State>;
}

/** In place of a character, before the text and after it. */
export const EDGE = -1;
export const MATCHED: State = { waiting: [], before: EDGE };

const [ALT, ALT_MATCH, CAPTURE, EMPTY_WIDTH, MATCH, NOP, FIRST_RUNE_OP] = [1, 2, 3, 4, 6, 7, 8];
const [BEGIN_LINE, END_LINE, BEGIN_TEXT, END_TEXT, WORD_BOUNDARY, NO_WORD_BOUNDARY] = [1, 2, 4, 8, 16, 32];
const [LF, SPACE, LETTER] = [0x0a, 0x20, 0x61];
const KINDS = Uint8Array.from({ length: 128 }, (_, rune) =>
  rune === LF ? LF : /\w/.test(String.fromCharCode(rune)) ? LETTER : SPACE,
);
const CACHE_BYTES = 2_000_000;

export class Automaton {
  /** How many instructions it has tried. */
  steps = 0;
  readonly #program: Program;
  /** For each instruction, the last round that reached it. */
  readonly #reached: Float64Array;
  #round = 0;
  readonly #kept = new Map<string, State>();
  #keptBytes = 0;

  constructor(compiled: RE2JS) {
    this.#program = (compiled.re2() as unknown as { prog: Program }).prog;
    this.#reached = new Float64Array(this.#program.inst.length);
  }

  start(): State {
    if (this.#keptBytes > CACHE_BYTES) {
      this.#kept.clear();
      this.#keptBytes = 0;
    }
    return this.#stateOf([], EDGE);
  }

  /** `MATCHED` if a match ends before this character. */
  step(state: State, rune: number): State {
    const known = state.next?.get(rune);
    if (known) return known;
    const next = this.#follow(state, rune);
    if (state.next && this.#keptBytes <= CACHE_BYTES) {
      state.next.set(rune, next);
      this.#keptBytes += 40;
    }
    return next;
  }

  #follow({ waiting, before }: State, rune: number): State {
    const { inst, start } = this.#program;
    const kind = rune === EDGE ? EDGE : rune < KINDS.length ? (KINDS[rune] as number) : SPACE;
    const holding =
      (before === EDGE ? BEGIN_TEXT | BEGIN_LINE : before === LF ? BEGIN_LINE : 0) |
      (kind === EDGE ? END_TEXT | END_LINE : kind === LF ? END_LINE : 0) |
      ((before === LETTER) === (kind === LETTER) ? NO_WORD_BOUNDARY : WORD_BOUNDARY);
    const reached = this.#reached;
    const round = ++this.#round;
    const open = [...waiting, start];
    const advanced: number[] = [];
    while (open.length > 0) {
      const at = open.pop() as number;
      this.steps++;
      if (reached[at] === round) continue;
      reached[at] = round;
      const instruction = inst[at] as Instruction;
      const { op, out, arg } = instruction;
      if (op >= FIRST_RUNE_OP) {
        if (rune !== EDGE && instruction.matchRune(rune)) advanced.push(out);
      } else if (op === ALT || op === ALT_MATCH) open.push(out, arg);
      else if (op === NOP || op === CAPTURE || (op === EMPTY_WIDTH && (arg & ~holding) === 0)) open.push(out);
      else if (op === MATCH) return MATCHED;
    }
    return this.#stateOf(advanced, kind);
  }

  #stateOf(waiting: number[], before: number): State {
    if (this.#keptBytes > CACHE_BYTES) return { waiting, before, next: undefined };
    const key = `${before} ${waiting.sort((a, b) => a - b)}`;
    let state = this.#kept.get(key);
    if (!state) {
      state = { waiting, before, next: new Map() };
      this.#kept.set(key, state);
      this.#keptBytes += 300 + 3 * key.length;
    }
    return state;
  }
}
