// Whole rollouts, from a view's blocks. A rollout may have parts in several blocks, and so may a group. Each question
// takes a span of positions, finds the other blocks that share its hashes, and folds their parts with its own.

import pMap from 'p-map';
import { RolloutStoreError } from '../../base/errors.ts';
import { MIB } from '../../base/limits.ts';
import { rangeOf, sum } from '../../base/lists.ts';
import { intersect, oddOut } from '../../base/spans.ts';
import type { HashKind } from '../../format/hashes.ts';
import { HashSet, hashText } from '../../format/hashes.ts';
import type { Span, View } from '../read/view.ts';
import { fold } from './frame/fold.ts';
import { concat, type Frame, keep } from './frame/frame.ts';
import { groupHashes, keyedAt } from './frame/group-keys.ts';
import { distinctTexts, mapTexts } from './frame/texts.ts';
import type { MayRecur } from './stats/tally.ts';
import { decodeBlock, encodeBlock } from './summary/block-format.ts';
import { type Block, Blocks } from './summary/blocks.ts';

const BLOCKS_AT_ONCE = 8;
/** More would leave the processor's cache, and fewer would read each block's neighbours more often. */
const BLOCKS_PER_WINDOW = 2;
const WINDOW_BYTES = 24 * MIB;
/** Up to this, fetching blocks costs less than first fetching their hashes to rule some out. */
const FEW_BYTES = 12 * MIB;
const MOST_PART_BYTES = 256 * MIB;

/** Lets other work run, and throws if this work is no longer wanted. */
export type Breathe = () => Promise<void>;
/** Tests only `position`, `rollout_id` and places. With `mayBePlaced`, a row passes each test of a place that it lacks. */
export type Narrow = (rows: Frame, mayBePlaced: boolean) => Frame;

/** Makes the test of a row. */
export type PartTest = (parts: Frame) => (row: number) => boolean;

const within = (rows: Frame, { from, until }: Span): Frame => {
  const positions = rows.numbers('position');
  return keep(rows, (row) => (positions[row] as number) >= from && (positions[row] as number) < until);
};

const hashIn =
  (kind: HashKind, wanted: HashSet): PartTest =>
  (parts) => {
    const hashes = kind === 'rollouts' ? parts.numbers('hash') : groupHashes(parts);
    return (row) => wanted.indexOf(hashes[row] as number) >= 0;
  };

function withIds(parts: Frame, ids: ReadonlySet<string>): Frame {
  const isNamed = mapTexts(parts.texts('rollout_id'), (id) => Number(ids.has(id as string)));
  return keep(parts, (row) => isNamed[row] === 1);
}

/** Any block may have a rollout with no step, which is NaN. */
const mayHaveStep = ({ steps }: Block, step: number): boolean =>
  Number.isNaN(step) || (steps !== undefined && steps[0] <= step && step <= steps[1]);

export class Rollouts {
  readonly blocks: Blocks;
  readonly view: View;
  readonly #breathe: Breathe;

  constructor(view: View, breathe: Breathe = async () => {}) {
    this.blocks = new Blocks(view);
    this.view = view;
    this.#breathe = breathe;
  }

  /** The positions below an earlier version that rewinds have since hidden or restored, and the rollouts as it shows them. */
  rewoundSince(version: number): { spans: Span[]; earlier: Rollouts } {
    const earlier = this.view.asOf(version);
    const spans = intersect([{ from: 0, until: version }], oddOut([this.view.hidden, earlier.hidden]));
    return { spans, earlier: new Rollouts(earlier, this.#breathe) };
  }

  /**
   * Spans that cover these blocks from `from` on, each with few enough rollouts to hold at once.
   * `endFrom` may end a span earlier. After the first full one, the next one's blocks are fetched meanwhile.
   */
  *windows(
    blocks: readonly Block[],
    from = 0,
    endFrom = (_: number): number => Number.POSITIVE_INFINITY,
  ): Generator<Span> {
    const mostRollouts = this.view.store.bounds.blockRollouts * BLOCKS_PER_WINDOW;
    const { all } = this.blocks;
    const isWanted = new Set(blocks);
    for (let [nth, start] = [0, from]; nth < all.length; ) {
      const first = all[nth] as Block;
      if (!isWanted.has(first) || first.until <= start) {
        nth++;
        continue;
      }
      let [next, rollouts, bytes] = [nth, 0, 0];
      for (; isWanted.has(all[next] as Block) && rollouts < mostRollouts && bytes < WINDOW_BYTES; next++) {
        rollouts += (all[next] as Block).rollouts;
        bytes += (all[next] as Block).bytes;
      }
      start = Math.max(start, first.from);
      const full = (all[next - 1] as Block).until;
      const until = Math.min(full, endFrom(start));
      const ahead = until === full ? all.slice(nth, next + BLOCKS_PER_WINDOW + 1) : [];
      for (const block of ahead) if (isWanted.has(block)) this.blocks.prefetch(block);
      yield { from: start, until };
      start = until;
    }
  }

  /** The rollouts whose first record is in the span, in order. */
  async startingIn(span: Span, narrow: Narrow = (rows) => rows): Promise<Frame> {
    const mayBePlaced = this.blocks.all.some(
      ({ from, reach }) => from > span.from && reach.placing < Math.min(from, span.until),
    );
    const parts = narrow(within(await this.#partsIn(span), span), mayBePlaced);
    return narrow(within(await this.#whole(parts), span), false);
  }

  /** At least the rollouts that have a record in the span, in a part that `isWanted` lets through. */
  async touching(span: Span, isWanted: PartTest = () => () => true): Promise<Frame> {
    const parts = await this.#partsIn(span);
    const [firsts, lasts, wants] = [parts.numbers('position'), parts.numbers('last_position'), isWanted(parts)];
    return this.#whole(
      keep(parts, (row) => (firsts[row] as number) < span.until && (lasts[row] as number) >= span.from && wants(row)),
    );
  }

  /** The rollouts that have these ids, none of which has a record below `from`. */
  async named(ids: readonly string[], from = 0): Promise<Frame> {
    const wanted = HashSet.of(Float64Array.from(ids, (id) => hashText(id)));
    const blocks = this.blocks.within({ from, until: this.view.version });
    const shared = await this.#shared('rollouts', wanted, blocks);
    const holding = blocks.filter((_, nth) => shared[nth]?.length);
    return fold(withIds(await this.#pick(holding, hashIn('rollouts', wanted)), new Set(ids)));
  }

  /** At least those of the blocks with a record that has one of these as its `group_id`. */
  async blocksNaming(groupIds: readonly string[], blocks: readonly Block[]): Promise<Block[]> {
    const shared = await this.#shared('groups', HashSet.of(Float64Array.from(groupIds, (id) => hashText(id))), blocks);
    return blocks.filter((_, nth) => shared[nth]?.length);
  }

  /** The parts that these rollouts fold from, in order. */
  async partsOf(rollouts: Frame): Promise<Frame> {
    const ids = new Set(distinctTexts(rollouts.texts('rollout_id')).values);
    return withIds(await this.#partsOfSame(rollouts), ids);
  }

  /** At least every rollout of these rollouts' groups, in order. Any group in the answer is there whole. */
  async withSiblings(rollouts: Frame): Promise<Frame> {
    const wanted = HashSet.of(groupHashes(rollouts));
    const near = await this.#blocksWith('groups', wanted, this.#home(keyedAt(rollouts)));
    const parts = await Promise.all([this.#pick(near, hashIn('groups', wanted)), this.#partsNearKeys(rollouts)]);
    const candidates = await this.#whole(concat(parts));
    // A part that seemed to be of the group may turn out not to be the one that placed its rollout.
    return keep(candidates, hashIn('groups', wanted)(candidates));
  }

  /** For a tally that has come as far as this span. */
  mayRecurAfter(span: Span): MayRecur {
    return async (rollouts, hashes) => {
      const until = keyedAt(rollouts).reduce((last, at) => Math.max(last, at + 1), span.until);
      const later = this.blocks.all.filter((block) => block.until > span.until);
      const reaching = later.filter(({ reach }) => reach.groups < until);
      const answers = await this.#groupsIn(reaching, hashes);
      if (!this.blocks.hasSplitKeys || later.length === 0) return answers;
      const [steps, namedAt] = [rollouts.numbers('step'), rollouts.numbers('group_id_at')];
      const open = new Set([...new Set(steps)].filter((step) => later.some((block) => mayHaveStep(block, step))));
      return answers.map((known, row) => known || Number(Number.isNaN(namedAt[row]) && open.has(steps[row] as number)));
    };
  }

  /** For each of these hashes of groups, 0 if every rollout of that group is sure to have a record in the span. */
  async mayLieOutside(span: Span, hashes: Float64Array): Promise<Uint8Array> {
    if (this.blocks.hasSplitKeys) return new Uint8Array(hashes.length).fill(1);
    const near = this.#near('groups', this.blocks.within(span));
    return this.#groupsIn(
      near.filter(({ from, until }) => from < span.from || until > span.until),
      hashes,
    );
  }

  async #groupsIn(blocks: readonly Block[], hashes: Float64Array): Promise<Uint8Array> {
    if (blocks.length === 0) return new Uint8Array(hashes.length);
    const set = HashSet.of(hashes);
    const isThere = new Uint8Array(set.size);
    for (const shared of await this.#shared('groups', set, blocks)) for (const index of shared) isThere[index] = 1;
    return new Uint8Array(hashes.length).map((_, nth) => isThere[set.indexOf(hashes[nth] as number)] as number);
  }

  /** Where keys are split, a part of each rollout that has the step of one of these or, for want of a step, its problem. */
  async #partsNearKeys(rollouts: Frame): Promise<Frame> {
    if (!this.blocks.hasSplitKeys) return concat([]);
    const [namedAt, ownSteps] = [rollouts.numbers('group_id_at'), rollouts.numbers('step')];
    const steps = new Set(ownSteps.filter((_, row) => Number.isNaN(namedAt[row])));
    const stepless = keep(rollouts, (row) => Number.isNaN(namedAt[row]) && Number.isNaN(ownSteps[row]));
    const problems = new Set(distinctTexts(stepless.texts('problem_id')).values);
    const blocks = this.blocks.all.filter((block) => [...steps].some((step) => mayHaveStep(block, step)));
    steps.delete(Number.NaN);
    return this.#pick(blocks, (parts) => {
      const values = parts.numbers('step');
      const isSought = problems.size > 0 && mapTexts(parts.texts('problem_id'), (id) => Number(problems.has(id ?? '')));
      return (row) => steps.has(values[row] as number) || (isSought && isSought[row] === 1);
    });
  }

  async #partsIn(span: Span): Promise<Frame> {
    const parts = await pMap(this.blocks.within(span), (block) => this.blocks.parts(block), { concurrency: 32 });
    await this.#breathe();
    return concat(parts);
  }

  async #whole(parts: Frame): Promise<Frame> {
    const rollouts = fold(await this.#partsOfSame(parts));
    await this.#breathe();
    return rollouts;
  }

  /** Every part that has the hash of one of these rows, in order. */
  async #partsOfSame(origins: Frame): Promise<Frame> {
    const [wanted, home] = [HashSet.of(origins.numbers('hash')), this.#home(origins.numbers('position'))];
    // Then `origins` is all of those blocks, and there is nothing to test.
    const holdsAll = origins.length === sum(home, ({ rollouts }) => rollouts) && home.length <= 2 * BLOCKS_PER_WINDOW;
    return this.#pick(
      await this.#blocksWith('rollouts', wanted, home),
      hashIn('rollouts', wanted),
      holdsAll ? home : [],
    );
  }

  #home(positions: Float64Array): Block[] {
    const [least = 0, greatest = -1] = rangeOf(positions) ?? [];
    return this.blocks.within({ from: least, until: greatest + 1 });
  }

  /** The parts of these blocks that pass, and all those of the `whole` ones. */
  async #pick(blocks: readonly Block[], test: PartTest, whole: readonly Block[] = []): Promise<Frame> {
    const isCrowded = sum(blocks, ({ bytes }) => bytes) > 2 * WINDOW_BYTES;
    let bytes = 0;
    const pick = async (block: Block): Promise<Frame> => {
      const parts = await this.blocks.parts(block);
      await this.#breathe();
      if (whole.includes(block)) return parts;
      const picked = keep(parts, test(parts));
      bytes += (block.bytes * picked.length) / Math.max(1, parts.length);
      if (bytes > MOST_PART_BYTES) throw tooManyParts();
      // A few rows would keep their whole block alive, so they are copied out.
      return isCrowded && picked.length * 2 < parts.length ? decodeBlock(encodeBlock(picked)) : picked;
    };
    return concat(await pMap(blocks, pick, { concurrency: isCrowded ? BLOCKS_AT_ONCE : 32 }));
  }

  /** At least the blocks that have one of these hashes, all of which occur in the `home` blocks. */
  async #blocksWith(kind: HashKind, wanted: HashSet, home: readonly Block[]): Promise<Block[]> {
    const near = this.#near(kind, home);
    const others = home.length > 2 * BLOCKS_PER_WINDOW ? near : near.filter((block) => !home.includes(block));
    if (sum(others, ({ bytes }) => bytes) <= FEW_BYTES) return near;
    const shared = await this.#shared(kind, wanted, others);
    const unrelated = new Set(others.filter((_, nth) => shared[nth]?.length === 0));
    return near.filter((block) => !unrelated.has(block));
  }

  /** These blocks, and those that their reaches do not keep apart from them. */
  #near(kind: HashKind, home: readonly Block[]): Block[] {
    const [from, until] = [Math.min(...home.map(({ reach }) => reach[kind])), home.at(-1)?.until ?? 0];
    return this.blocks.all.filter((block) => block.until > from && block.reach[kind] < until);
  }

  /** For each block, which of the set's hashes it has. */
  #shared(kind: HashKind, set: HashSet, blocks: readonly Block[]): Promise<number[][]> {
    const search = async (block: Block): Promise<number[]> => {
      const hashes = await this.blocks.hashes(block);
      await this.#breathe();
      return set.shared(hashes[kind]);
    };
    return pMap(blocks, search, { concurrency: BLOCKS_AT_ONCE });
  }
}

const tooManyParts = (): RolloutStoreError =>
  new RolloutStoreError(
    'TOO_LARGE',
    'These groups have too many rollouts to hold at once; give rollouts a step or a group_id, or list them with trajectories',
  );
