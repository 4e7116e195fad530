import { rangeOf } from '../../../base/lists.ts';
import type { BlockHashes } from '../../../format/hashes.ts';
import { HashSet, packHashes } from '../../../format/hashes.ts';
import type { RecordBatch } from '../../../record/arrow/apache.cjs';
import { PLACES, ROLLOUT_TEXTS } from '../frame/columns.ts';
import { fold } from '../frame/fold.ts';
import { concat, type Frame } from '../frame/frame.ts';
import { groupHashes, keyShapesOf } from '../frame/group-keys.ts';
import { encodeBlock } from './block-format.ts';
import { partsOf } from './from-records.ts';

/** The parts of the rollouts that have records in a range of positions. */
export interface BuiltBlock {
  /** One past its last position. */
  readonly until: number;
  readonly body: Uint8Array;
  /** These and `steps` cover every record, not only first ones: hiding a rollout's first record makes another the first. */
  readonly hashes: BlockHashes;
  readonly steps: [number, number] | undefined;
  readonly keyShapes: number;
  /** How many of its rollouts it places. Their hashes come first. */
  readonly placed: number;
}

const PIECE_RECORDS = 2048;
/** Working a block out again reads its records, so it cannot have too many, even of few rollouts. */
const RECORDS_PER_ROLLOUT = 4;
const BYTES_PER_ROLLOUT = 1024;

/** Folds records, in position order, into blocks of about `mostRollouts`. */
export class BlockBuilder {
  readonly #mostRollouts: number;
  #pieces: Frame[] = [];
  #used = { rollouts: 0, records: 0, bytes: 0 };

  constructor(mostRollouts: number) {
    this.#mostRollouts = mostRollouts;
  }

  /** Yields the blocks that these records fill. */
  *add(batch: RecordBatch): Generator<BuiltBlock> {
    const [most, step] = [this.#mostRollouts, Math.min(PIECE_RECORDS, this.#mostRollouts)];
    for (let start = 0; start < batch.numRows; start += step) {
      const end = Math.min(batch.numRows, start + step);
      const [piece, used] = [partsOf(batch, start, end), this.#used];
      this.#pieces.push(piece);
      used.rollouts += piece.texts('rollout_id').size;
      used.records += piece.length;
      used.bytes += variableBytes(piece);
      if (used.rollouts >= most || used.records >= most * RECORDS_PER_ROLLOUT || used.bytes >= most * BYTES_PER_ROLLOUT)
        yield* this.finish();
    }
  }

  /** Yields the last block, if any records are left. */
  *finish(): Generator<BuiltBlock> {
    const records = concat(this.#pieces);
    [this.#pieces, this.#used] = [[], { rollouts: 0, records: 0, bytes: 0 }];
    if (records.length > 0) yield buildBlock(records);
  }
}

export function buildBlock(records: Frame): BuiltBlock {
  const [hashes, setAt] = [records.numbers('hash'), PLACES.map((name) => records.numbers(`${name}_at`))];
  const rollouts = new HashSet(hashes.length);
  for (let row = 0; row < hashes.length; row++)
    if (setAt.some((positions) => !Number.isNaN(positions[row]))) rollouts.add(hashes[row] as number);
  const placed = rollouts.size;
  for (const hash of hashes) rollouts.add(hash);
  return {
    until: (records.numbers('position').at(-1) ?? -1) + 1,
    body: encodeBlock(fold(records)),
    hashes: { rollouts: packHashes(rollouts.values()), groups: packHashes(HashSet.of(groupHashes(records)).values()) },
    steps: rangeOf(records.numbers('step')),
    keyShapes: keyShapesOf(records),
    placed,
  };
}

function variableBytes(piece: Frame): number {
  let bytes = piece.metrics().entries.length * 32;
  for (const name of ROLLOUT_TEXTS) {
    const { size, textOf } = piece.texts(name);
    for (let code = 0; code < size; code++) bytes += textOf(code).length;
  }
  return bytes;
}
