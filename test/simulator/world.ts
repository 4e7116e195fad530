import type { Row } from '../../lib/record/fields.ts';
import type { Bounds } from '../../lib/store/state/runtime.ts';
import type { Branch, Counts } from './branches.ts';
import { MemoryObjects } from './memory-objects.ts';
import { Random } from './random.ts';
import { Timeline } from './timeline.ts';

/** What all processes of one seed share. Each seed draws its own settings, so that some are calm and some hostile. */
export class World {
  readonly timeline = new Timeline();
  readonly counts: Counts = new Map();
  readonly rowsAt = new Map<string, Row[]>();
  /** Keys that a call wrote after its caller had stopped waiting. */
  readonly landedLate = new Set<string>();
  /** Keys that a call wrote, and its retry wrote again. */
  readonly landedTwice = new Set<string>();
  /** Tables whose files the run has changed or removed. */
  readonly damaged = new Set<string>();
  readonly everNamed = new Set<string>();
  readonly everSetAside: Row[] = [];
  readonly random: Random;
  readonly bucket: MemoryObjects;
  /** Where copies go. */
  readonly backup: MemoryObjects;
  readonly graceMs: number;
  readonly maxSkewMs: number;
  readonly mergeAfterGenerations: number;
  readonly bounds: Bounds;
  /** The share of storage calls that meet a fault. */
  readonly faultRate: number;
  /** The share of segments that storage damages. */
  readonly damageRate: number;
  isDraining = false;

  constructor(seed: number) {
    const random = new Random(seed);
    this.random = random;
    this.graceMs = random.pick([1000, 1000, 60_000, 1_200_000]);
    this.maxSkewMs = random.pick([0, 0, 200, this.graceMs * 2]);
    this.faultRate = random.pick([0, 0.02, 0.05, 0.1]);
    this.damageRate = random.pick([0, 0.03, 0.25]);
    this.mergeAfterGenerations = random.pick([0, 1, 2]);
    // A record counts as about 300 bytes.
    this.bounds = {
      sealSegments: random.pick([1, 2, 8]),
      sealRows: random.pick([3, 100]),
      sealBytes: random.pick([1_000_000, 1_000_000, 3000]),
      sliceBytes: random.pick([400, 700, 2000]),
      generations: random.pick([2, 4, 16]),
      mergeBytes: random.pick([3000, 100_000]),
      mergeBytesPerMs: random.pick([5, 1000, 1000]),
      fullTableBytes: random.pick([2000, 100_000]),
      smallTableBytes: 500,
      blockRollouts: random.pick([2, 100]),
      erasedRanges: 100,
      scrubBytes: random.pick([1, 1_000_000]),
      fanIn: random.pick([2, 3]),
    };
    const shortPageRate = random.pick([0, 0.2, 0.6]);
    const pageSize = (): number => (random.chance(shortPageRate) ? random.between(0, 4) : 1000);
    this.bucket = new MemoryObjects(() => this.timeline.nowMs, pageSize);
    this.backup = new MemoryObjects(() => this.timeline.nowMs, pageSize);
  }

  reach(branch: Branch, detail = ''): void {
    this.counts.set(branch, (this.counts.get(branch) ?? 0) + 1);
    this.timeline.note(`* ${branch} ${detail}`);
  }
}
