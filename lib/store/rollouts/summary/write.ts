import { crc32 } from 'node:zlib';
import pMap from 'p-map';
import { pack, sum } from '../../../base/lists.ts';
import { type BlockHashes, type HashKind, HashSet, hashAt } from '../../../format/hashes.ts';
import { kindOf } from '../../../format/keys.ts';
import {
  blocksIn,
  SUMMARY_LAYOUT,
  type Summary,
  type SummaryBlock,
  spanOf,
  type TableEntry,
} from '../../../format/manifest.ts';
import { blockKey, encodeHashes, hashesKey, isOneFile } from '../../../format/summary-files.ts';
import type { RecordBatch } from '../../../record/arrow/apache.cjs';
import type { Store } from '../../state/runtime.ts';
import { loadHashes } from '../../tables/summary-files.ts';
import { BlockBuilder, type BuiltBlock } from './block-builder.ts';
import { LookupWriter } from './lookup-writer.ts';

const TABLES_AT_ONCE = 32;
const HASHES_PER_SEARCH = 1_000_000;

type Place = Pick<TableEntry, 'path' | 'first'>;

/** A block, as far as the search for earlier records needs it. With no hashes, it may hold anything. */
interface Searched {
  readonly from: number;
  readonly hashes: BlockHashes | undefined;
}

/** Takes all of a table's records, in order, and holds about one block at a time. */
export class SummaryWriter {
  readonly #store: Store;
  readonly #table: Place;
  readonly #builder: BlockBuilder;
  readonly #lookups: LookupWriter | undefined;
  readonly #blocks: {
    entry: Pick<SummaryBlock, 'until' | 'bytes' | 'crc32' | 'steps' | 'keyShapes'>;
    hashes: BlockHashes;
    placed: number;
  }[] = [];
  /** The newest block's file. It waits, since a summary of one small block is put as one file. */
  #held: [key: string, body: Uint8Array] | undefined;

  constructor(store: Store, table: Place) {
    this.#store = store;
    this.#table = table;
    this.#builder = new BlockBuilder(store.bounds.blockRollouts);
    if (kindOf(table.path) === 'base') this.#lookups = new LookupWriter(store, table);
  }

  async add(batches: readonly RecordBatch[]): Promise<void> {
    for (const batch of batches) {
      this.#lookups?.add(batch);
      for (const block of this.#builder.add(batch)) {
        const earlier = this.#hold(block);
        if (earlier) await this.#store.objects.put(...earlier);
      }
    }
  }

  async finish(tables: readonly TableEntry[]): Promise<Summary> {
    const [store, { path, first }] = [this.#store, this.#table];
    const files = [...this.#builder.finish()].map((block) => this.#hold(block)).filter((file) => file !== undefined);
    const own = this.#blocks.map((block, nth) => ({ ...block, from: this.#blocks[nth - 1]?.entry.until ?? first }));
    const earlier = await blocksBefore(store, tables, first);
    const [rollouts, groups] = [reachOf(own, earlier, 'rollouts'), reachOf(own, earlier, 'groups')];
    const blocks = this.#blocks.map(
      ({ entry, hashes }, nth): SummaryBlock => ({
        ...entry,
        hashes: [hashes.rollouts.low.length, hashes.groups.low.length],
        reach: [rollouts[nth]?.all as number, groups[nth]?.all as number],
        placing: rollouts[nth]?.placed,
      }),
    );

    const hashes = own.map((block) => block.hashes);
    const body = encodeHashes(hashes);
    const summary = { layout: SUMMARY_LAYOUT, blocks, hashesCrc32: crc32(body) };
    const [key, held] = [hashesKey(path, summary), this.#held];
    if (held && isOneFile(blocks)) files.push([key, Buffer.concat([body, held[1]])]);
    else files.push([key, body], ...(held ? [held] : []));
    const [lookups] = await Promise.all([this.#lookups?.finish(), ...files.map((file) => store.objects.put(...file))]);
    store.summaryHashes.set(key, hashes);
    return { ...summary, lookups };
  }

  /** Answers the file of the block before, which is now sure to be a file of its own. */
  #hold({ until, body, steps, keyShapes, hashes, placed }: BuiltBlock): [key: string, body: Uint8Array] | undefined {
    const entry = { until, bytes: body.length, crc32: crc32(body), steps, keyShapes };
    const earlier = this.#held;
    this.#blocks.push({ entry, hashes, placed });
    this.#held = [blockKey(this.#table.path, entry), body];
    return earlier;
  }
}

async function blocksBefore(store: Store, tables: readonly TableEntry[], position: number): Promise<Searched[]> {
  const blocksOf = async (table: TableEntry): Promise<Searched[]> => {
    const hashes = await loadHashes(store, table);
    return (blocksIn(table) ?? [spanOf(table)]).map(({ from }, nth) => ({ from, hashes: hashes?.[nth] }));
  };
  const before = tables.filter(({ first }) => first < position);
  return (await pMap(before, blocksOf, { concurrency: TABLES_AT_ONCE })).flat();
}

/**
 * For each of `own`, where the first block starts that shares one of its hashes, and one of its first `placed`. A
 * writer has the hashes cached, so it searches here, once, and a reader that has just started need look no further back.
 */
function reachOf(
  own: readonly (Searched & { hashes: BlockHashes; placed: number })[],
  earlier: readonly Searched[],
  kind: HashKind,
): { all: number; placed: number }[] {
  const count = ({ hashes }: (typeof own)[number]): number => hashes[kind].low.length;
  const all = [...earlier, ...own];
  const unknownFrom = earlier.find(({ hashes }) => !hashes)?.from ?? Number.POSITIVE_INFINITY;
  return pack(own, HASHES_PER_SEARCH, count).flatMap((blocks) => {
    const set = new HashSet(sum(blocks, count));
    const members = blocks.map(({ hashes }) =>
      new Int32Array(hashes[kind].low.length).map((_, at) => set.add(hashAt(hashes[kind], at))),
    );
    const firstSeen = new Float64Array(set.size).fill(unknownFrom);
    for (const { from, hashes } of all.slice(0, all.indexOf(blocks.at(-1) as Searched))) {
      for (const index of hashes ? set.shared(hashes[kind]) : [])
        firstSeen[index] = Math.min(firstSeen[index] as number, from);
    }
    return blocks.map(({ from, placed }, nth) => {
      const reach = (count?: number): number =>
        (members[nth] as Int32Array)
          .subarray(0, count)
          .reduce((least, index) => Math.min(least, firstSeen[index] as number), from);
      return { all: reach(), placed: reach(placed) };
    });
  });
}
