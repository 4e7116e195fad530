import { hash } from 'node:crypto';
import { MIB } from '../../../base/limits.ts';
import { contains, includes, intersect, overlaps, unite } from '../../../base/spans.ts';
import type { BlockHashes, HashKind } from '../../../format/hashes.ts';
import { endOf, lacksSummary, type SummaryBlock, type TableEntry } from '../../../format/manifest.ts';
import { fetchRows } from '../../read/table-reader.ts';
import type { Span, View } from '../../read/view.ts';
import { slicesOf } from '../../tables/slices.ts';
import { loadBlock, loadHashes } from '../../tables/summary-files.ts';
import { concat, type Frame, keep } from '../frame/frame.ts';
import { ANY_KEY_SHAPES, addsToOwnKey, mayAddToKey } from '../frame/group-keys.ts';
import { buildBlock } from './block-builder.ts';
import { decodeBlock } from './block-format.ts';
import { partsOf, SUMMARIZED_COLUMNS } from './from-records.ts';

/** About what a part takes in a block. */
const PART_BYTES = 128;
const BLOCKS_PER_REQUEST = 64;
const PREFETCH_BYTES = 6 * MIB;

export type Reach = HashKind | 'placing';

/** A range of a view's positions, whose records are folded into parts of rollouts. */
export interface Block extends Span {
  readonly table: TableEntry;
  /** Absent if the table has no summary. */
  readonly stored?: SummaryBlock;
  /** These three may overstate. */
  readonly rollouts: number;
  readonly bytes: number;
  /** Covers the rollouts that begin here and get their step in a later block. */
  steps: readonly [number, number] | undefined;
  readonly keyShapes: number;
  /** No record below this position is of one of its rollouts, of its groups, or of the rollouts that it places. */
  readonly reach: Readonly<Record<Reach, number>>;
}

/** Those of these blocks that a read could not be sure to get through in the time of one request. */
export function beyondOneRequest({ store }: View, blocks: readonly Block[]): Block[] {
  let left = store.bounds.blockRollouts * BLOCKS_PER_REQUEST;
  return blocks.filter(({ rollouts }) => {
    left -= rollouts;
    return left < 0;
  });
}

/** One read's way to a view's blocks. A block that is missing or damaged, or that has a part of which the view shows only some, is worked out from the records. */
export class Blocks {
  readonly all: readonly Block[];
  /** Whether some rollout may have its group's key from several records, so that no hash of it is stored. */
  readonly hasSplitKeys: boolean;
  readonly #view: View;
  readonly #loading = new Map<unknown, Promise<unknown>>();

  constructor(view: View) {
    this.#view = view;
    const isShown = ({ from, until }: Span): boolean => from < until && !contains(view.hidden, { from, until });
    const all = view.tables.flatMap((table) => blocksOf(view, table)).filter(isShown);
    this.all = all;
    this.hasSplitKeys = all.some(({ keyShapes }) => addsToOwnKey(keyShapes));
    for (const [nth, { steps, keyShapes, reach }] of all.entries()) {
      for (let at = nth - 1; at >= 0 && (all[at] as Block).until > reach.placing; at--) {
        const earlier = all[at] as Block;
        const [least, greatest] = earlier.steps ?? steps ?? [];
        if (steps) earlier.steps = [Math.min(least as number, steps[0]), Math.max(greatest as number, steps[1])];
        this.hasSplitKeys ||= mayAddToKey(earlier.keyShapes, keyShapes);
      }
    }
  }

  within({ from, until }: Span): Block[] {
    return this.all.filter((block) => block.from < until && block.until > from);
  }

  async parts(block: Block): Promise<Frame> {
    const { summaryBlocks } = this.#view.store;
    const derived = summaryBlocks.get(this.#keyOf(block));
    const body = derived ? undefined : await this.#stored(block);
    const shown = body && shownParts(decodeBlock(body), this.#hiddenIn(block));
    return shown ?? decodeBlock(derived ?? (await this.#derive(block)).body);
  }

  /** Starts to fetch a block into the cache, if that is cheap. If it fails, so will the call that needs the block. */
  prefetch(block: Block): void {
    if (block.bytes <= PREFETCH_BYTES) this.#stored(block).catch(() => {});
  }

  async hashes(block: Block): Promise<BlockHashes> {
    const { store } = this.#view;
    const { table, stored } = block;
    // Remembered for the whole read only if the file is unusable, so that it is asked for once.
    const ofTable = await this.#once(
      table,
      () => loadHashes(store, table),
      (hashes) => hashes === undefined,
    );
    const known = ofTable?.[table.summary?.blocks.indexOf(stored as SummaryBlock) ?? -1];
    return known ?? store.summaryHashes.get(this.#keyOf(block))?.[0] ?? (await this.#derive(block)).hashes;
  }

  async #stored(block: Block): Promise<Uint8Array | undefined> {
    const { table, stored } = block;
    if (!stored || lacksSummary(table)) return undefined;
    return this.#once(block, () => loadBlock(this.#view.store, table, stored));
  }

  #derive(block: Block): Promise<{ body: Uint8Array; hashes: BlockHashes }> {
    const [view, key] = [this.#view, this.#keyOf(block)];
    return this.#once(key, async () => {
      const batches = await fetchRows(view, SUMMARIZED_COLUMNS, [block]);
      const built = buildBlock(concat(batches.map((batch) => partsOf(batch))));
      view.store.summaryBlocks.set(key, built.body);
      view.store.summaryHashes.set(key, [built.hashes]);
      return built;
    });
  }

  /** Everything on which a block that is worked out depends. */
  #keyOf(block: Block): string {
    return hash('sha256', JSON.stringify([block.table.path, block.from, block.until, this.#hiddenIn(block)]));
  }

  /** The positions of the stored block that the view does not show. */
  #hiddenIn({ from, until, stored }: Block): Span[] {
    const beyond = stored && stored.until > until ? [{ from: until, until: stored.until }] : [];
    return unite([...intersect([{ from, until }], this.#view.hidden), ...beyond]);
  }

  /** Callers that overlap share one load. */
  #once<T>(key: unknown, load: () => Promise<T>, isKept = (_: T): boolean => false): Promise<T> {
    if (!this.#loading.has(key)) {
      const loading = load().then((result) => {
        if (!isKept(result)) this.#loading.delete(key);
        return result;
      });
      this.#loading.set(key, loading);
    }
    return this.#loading.get(key) as Promise<T>;
  }
}

/** Undefined if a part may have both shown and hidden records. */
function shownParts(parts: Frame, hidden: readonly Span[]): Frame | undefined {
  if (hidden.length === 0) return parts;
  const [firsts, lasts, counts] = [
    parts.numbers('position'),
    parts.numbers('last_position'),
    parts.numbers('num_records'),
  ];
  let isSure = true;
  const shown = keep(parts, (row) => {
    const span = { from: firsts[row] as number, until: (lasts[row] as number) + 1 };
    const isHidden = includes(hidden, span.from);
    if (counts[row] === 2) isSure &&= isHidden === includes(hidden, span.until - 1);
    else isSure &&= isHidden ? contains(hidden, span) : !overlaps(hidden, span);
    return !isHidden;
  });
  return isSure ? shown : undefined;
}

function blocksOf({ version }: View, table: TableEntry): Block[] {
  if (!table.summary) {
    return slicesOf(table).map(({ first, end, rows }) => ({
      table,
      from: first,
      until: Math.min(end, version),
      rollouts: rows,
      bytes: rows * PART_BYTES,
      steps: table.steps,
      keyShapes: ANY_KEY_SHAPES,
      reach: { rollouts: 0, groups: 0, placing: 0 },
    }));
  }
  return table.summary.blocks.map((stored, nth, all) => {
    const from = all[nth - 1]?.until ?? table.first;
    return {
      table,
      stored,
      from,
      until: Math.min(stored.until, endOf(table), version),
      rollouts: stored.hashes[0],
      bytes: stored.bytes,
      steps: stored.steps,
      keyShapes: stored.keyShapes ?? ANY_KEY_SHAPES,
      reach: { rollouts: stored.reach[0], groups: stored.reach[1], placing: stored.placing ?? stored.reach[0] },
    };
  });
}
