import { groupBy, sum } from '../../../lib/base/lists.ts';
import type { Progress } from '../progress.ts';
import { counted } from '../terminal.ts';
import type { FormatName } from './formats/index.ts';
import type { Part } from './part.ts';

/** What the rows of one format and dataset came to, so that a misread shows at once. */
export interface Figures {
  readonly format: FormatName;
  readonly dataset: string | null;
  readonly rollouts: number;
  readonly groups: number;
  readonly steps: number;
  readonly first_step: number | null;
  readonly last_step: number | null;
  /** Of the finite rewards. */
  readonly reward_mean: number | null;
  readonly without_reward: number;
}

export interface ImportResult {
  store: string;
  /** Those that gave records. */
  files: number;
  formats: FormatName[];
  rollouts: number;
  records: number;
  new_records: number;
  conflicting_records: number;
  /** In the store already, as another version or other flags read them. They are not sent. */
  changed_rollouts: number;
  /** Of an earlier attempt, and hidden by this import. */
  replaced_rollouts: number;
  summary: (Omit<Figures, 'dataset'> & { datasets: Figures[] })[];
  notes: string[];
  skipped_files: string[];
  error_count: number;
  /** The first hundred. Standard error has them all. */
  errors: string[];
}

interface Seen {
  readonly format: FormatName;
  dataset: string | null;
  step?: number;
  group?: string;
  readonly file: string;
  reward?: number;
  /** Of the turn that gave the reward. The last one's counts, in whatever order they come. */
  start: number;
  records: number;
  /** Where each of its rows starts. */
  readonly turns: number[];
}

const OFTEN_UNGRADED: readonly FormatName[] = ['chat', 'sharegpt', 'atif', 'swe-agent', 'jsonl'];
/** Their writers put one rollout in several files. */
const SPANNING_FILES: readonly FormatName[] = ['prime-rl', 'harbor', 'atif', 'jsonl'];
const MAX_LISTED = 100;
const MAX_REMEMBERED = 100_000;

/** What an import has read and said. Reading a rollout again, or saying a thing again, changes nothing. */
export class Report {
  readonly counts = { new_records: 0, conflicting_records: 0, changed_rollouts: 0, replaced_rollouts: 0 };
  readonly #progress: Pick<Progress, 'warn'>;
  readonly #rollouts = new Map<string, Seen>();
  readonly #files = new Set<string>();
  readonly #said = new Set<string>();
  readonly #lists = { notes: [] as string[], skipped_files: [] as string[], errors: [] as string[] };
  #errors = 0;
  #hasRepeats = false;

  constructor(progress: Pick<Progress, 'warn'>) {
    this.#progress = progress;
  }

  get rollouts(): number {
    return this.#rollouts.size;
  }

  /** Nothing was read, and no error says why. */
  get isBlank(): boolean {
    return this.#files.size + this.#errors === 0;
  }

  has(id: string): boolean {
    return this.#rollouts.has(id);
  }

  count(file: string, format: FormatName, part: Part): void {
    const { id, origin, records, dataset = null, step, group, reward, start = 0 } = part;
    this.#files.add(file);
    const seen: Seen = this.#rollouts.get(id) ?? { format, dataset, file, start, records: 0, turns: [] };
    this.#rollouts.set(id, seen);
    if (!seen.turns.includes(start)) seen.records += records.length;
    // Each of the store's own records counts, since they need no order.
    if (origin && !seen.turns.includes(start)) seen.turns.push(start);
    // A grade may come before its rollout.
    seen.step ??= step;
    seen.dataset ??= dataset;
    seen.group ??= group;
    if (reward !== undefined && (start >= seen.start || seen.reward === undefined))
      Object.assign(seen, { reward, start });
    if (seen.file === file || SPANNING_FILES.includes(format) || this.#hasRepeats) return;
    this.#hasRepeats = true;
    this.note(
      `Some files repeat rows of others, as ${file} does of ${seen.file}. Those are stored once. If they are other ` +
        'attempts, import each file into a new store with its own --dataset or --step.',
    );
  }

  forget(ids: Iterable<string>): void {
    for (const id of ids) this.#rollouts.delete(id);
  }

  note(message: string): void {
    if (this.#say(message) && this.#lists.notes.length < MAX_LISTED) this.#lists.notes.push(message);
  }

  fail(message: string): void {
    if (this.#say(message) && this.#errors++ < MAX_LISTED) this.#lists.errors.push(message);
  }

  skip(name: string, reason: string): void {
    if (this.#say(`Skipped ${name}: ${reason}.`)) this.#lists.skipped_files.push(name);
  }

  close(store: string): ImportResult {
    const seen = [...this.#rollouts.values()];
    const summary = Array.from(groupBy(seen, ({ format }) => format).values(), (all) => {
      const { dataset: _, ...figures } = figuresOf(all);
      return { ...figures, datasets: Array.from(groupBy(all, ({ dataset }) => dataset).values(), figuresOf) };
    });
    for (const { format, rollouts, without_reward } of summary) {
      if (without_reward === 0 || (without_reward === rollouts && OFTEN_UNGRADED.includes(format))) continue;
      this.note(
        `No reward or score, or none that is a number, in ${without_reward} of ${counted(rollouts, `${format} rollout`)}. Means leave them out.`,
      );
    }
    return {
      store,
      files: this.#files.size,
      formats: summary.map(({ format }) => format),
      rollouts: this.rollouts,
      records: sum(seen, ({ records }) => records),
      ...this.counts,
      summary,
      ...this.#lists,
      error_count: this.#errors,
    };
  }

  #say(message: string): boolean {
    if (this.#said.has(message)) return false;
    if (this.#said.size < MAX_REMEMBERED) this.#said.add(message);
    this.#progress.warn(message);
    return true;
  }
}

function figuresOf(all: readonly Seen[]): Figures {
  const { format, dataset } = all[0] as Seen;
  const steps = [...new Set(all.flatMap(({ step }) => step ?? []))].sort((a, b) => a - b);
  const rewards = all.flatMap(({ reward }) => (Number.isFinite(reward) ? (reward as number) : []));
  return {
    format,
    dataset,
    rollouts: all.length,
    groups: new Set(all.map((seen) => seen.group ?? seen)).size,
    steps: steps.length,
    first_step: steps[0] ?? null,
    last_step: steps.at(-1) ?? null,
    reward_mean: rewards.length > 0 ? rewards.reduce((sum, reward) => sum + reward) / rewards.length : null,
    without_reward: all.length - rewards.length,
  };
}
