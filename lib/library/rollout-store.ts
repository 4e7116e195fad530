import { deadlineIn } from '../base/clock.ts';
import { hasCode, invalid, quote } from '../base/errors.ts';
import { JOB_WORK_MS } from '../base/limits.ts';
import { type Environment, readSettings } from '../base/settings.ts';
import { attemptOf } from '../format/attempts.ts';
import { checkName } from '../format/keys.ts';
import type { RecordBatch } from '../record/arrow/apache.cjs';
import { decodeRows } from '../record/arrow/decode.ts';
import { naming } from '../record/bad-value.ts';
import { PUBLIC_COLUMNS } from '../record/fields.ts';
import { stringifyJson } from '../record/json/values.ts';
import { type RecordInput, type RolloutRecord, toPlain } from '../record/plain.ts';
import { parseRecords } from '../record/plain-input.ts';
import type { ListOptions, RecordList } from '../shapes/reads.ts';
import { parseRequest } from '../shapes/request.ts';
import {
  type AddResult,
  type CleanupResult,
  type FlushResult,
  type Observation,
  RewindRequest,
  type RewindResult,
} from '../shapes/store.ts';
import { rewind } from '../store/edit/rewind.ts';
import { cleanup, cleanupResult, flush, flushResult } from '../store/jobs.ts';
import { observe } from '../store/read/observe.ts';
import { type ViewOptions, withView } from '../store/read/view.ts';
import { chooseColumns, getRecord, listRecords, type RecordQuery } from '../store/records/records.ts';
import { streamRecords } from '../store/records/stream.ts';
import { parseWhere } from '../store/rollouts/where.ts';
import { runJob } from '../store/run/schedule.ts';
import { sharedSealer } from '../store/run/shared-sealer.ts';
import { parseFilter } from '../store/search/filters.ts';
import { createStore } from '../store/state/catalog.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { openStore } from '../store/state/snapshot.ts';
import { add, makeVisible, type Sealer } from '../store/write/add.ts';
import { openRuntime } from './open-runtime.ts';

export interface RolloutStoreOptions {
  readonly name: string;
  /** A folder, or `s3://bucket/prefix`. The default is `ROLLOUT_STORAGE_URI`, and then `./data`. */
  readonly uri?: string;
  /** Where the settings and the AWS variables come from. The default is `process.env`. */
  readonly env?: Environment;
}

const STREAM_OPTIONS = ['filters', 'where', 'columns', 'from', 'as_of', 'consistent'];

/** A misspelt `where` would otherwise answer every record. */
function checkOptions(options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) throw invalid(`Unknown option ${quote(unknown)}; this call takes ${known.join(', ')}`);
}

/** One store, straight on its folder or bucket, with no server. It runs no schedule: call `flush` and `cleanup`. */
export class RolloutStore {
  readonly name: string;
  readonly #runtime: TableRuntime;
  readonly #sealer: Sealer;
  readonly #running = new Set<Promise<unknown>>();
  readonly #unsealed = new Set<string>();
  /** The attempt that its adds are sent in, from its first add or its own rewind. */
  #attempt: number | undefined;
  #fence: unknown;
  #closing: Promise<void> | undefined;

  private constructor(name: string, runtime: TableRuntime) {
    this.name = name;
    this.#runtime = runtime;
    this.#sealer = sharedSealer(runtime);
  }

  /** Opens the store, and creates it if there is none of that name. */
  static async open(options: RolloutStoreOptions): Promise<RolloutStore> {
    checkOptions(options, ['name', 'uri', 'env']);
    const { name, uri, env = process.env } = options;
    checkName(name);
    const settings = readSettings(env);
    const runtime = await openRuntime({ ...settings, storageUri: uri ?? settings.storageUri }, env);
    try {
      await createStore(runtime, name);
    } catch (error) {
      if (!hasCode(error, 'ALREADY_EXISTS')) {
        await runtime.objects.close();
        throw error;
      }
    }
    return new RolloutStore(name, runtime);
  }

  /**
   * Durable on return, all or nothing, and not visible until a seal. Sending it again is harmless.
   * To read the records at once, call `flush()`, or pass `{ flush: true }` (`flush=true` over HTTP).
   * Once another's rewind has ended this handle's attempt, an add with a turn fails with `FENCED`. From then on
   * every add does, until `rejoin()`, since a grade could land on a new rollout of the same id.
   */
  add(records: readonly RecordInput[], options: { flush?: boolean } = {}): Promise<AddResult> {
    return this.#run(async (runtime) => {
      if (!Array.isArray(records)) throw invalid('records: expected a list of records');
      checkOptions(options, ['flush']);
      const sent = parseRecords(records);
      if (this.#fence) throw this.#fence;
      const noteFence = (error: unknown): never => {
        if (hasCode(error, 'FENCED')) this.#fence = error;
        throw error;
      };
      let write = await add(runtime, this.name, sent, this.#attempt).catch(noteFence);
      this.#attempt ??= write.attempt;
      this.#unsealed.add(write.storeId);
      if (options.flush) write = await makeVisible(runtime, this.#sealer, write).catch(noteFence);
      const { token, visible, attempt } = write;
      return { write_token: token, visible, ids: sent.map(({ id }) => id), count: sent.length, attempt };
    });
  }

  /** Begins a new attempt, and joins it. */
  rewind(request: RewindRequest): Promise<RewindResult> {
    return this.#run(async (runtime) => {
      const asked = parseRequest(RewindRequest, request);
      const result = await rewind(
        (await openStore(runtime, this.name))[0],
        asked,
        deadlineIn(runtime.clock, JOB_WORK_MS),
      );
      if (!asked.dry_run) this.#join(result.attempt);
      return result;
    });
  }

  /** Joins the store's current attempt, and answers it. */
  rejoin(): Promise<number> {
    return this.#run(async (runtime) => {
      return this.#join(attemptOf((await openStore(runtime, this.name))[1].manifest));
    });
  }

  /** Counts the records, unflushed ones included, over all writers. */
  observe(): Promise<Observation> {
    return this.#run((runtime) => observe(runtime, this.name));
  }

  /** Seals, which makes every acknowledged record visible. */
  flush(): Promise<FlushResult> {
    return this.#run(async (runtime) => {
      const [store] = await openStore(runtime, this.name);
      return flushResult(await flush(store, deadlineIn(runtime.clock, JOB_WORK_MS)));
    });
  }

  /** Seals, merges and sweeps. Enough on its own to make every acknowledged record visible. */
  cleanup(): Promise<CleanupResult> {
    return this.#run(async (runtime) => {
      const [store] = await openStore(runtime, this.name);
      return cleanupResult(await cleanup(store, deadlineIn(runtime.clock, JOB_WORK_MS)));
    });
  }

  /** Visible records, in position order. */
  list(options: ListOptions = {}): Promise<RecordList> {
    return this.#run(async (runtime) => {
      checkOptions(options, [...STREAM_OPTIONS, 'offset', 'limit']);
      const [query, viewing] = this.#parse(options);
      const page = await withView(runtime, this.name, viewing, (view) => listRecords(view, query));
      return {
        records: decodeRows(page.batches).map(toPlain),
        next: page.next,
        has_more: page.hasMore,
        version: page.version,
      };
    });
  }

  /**
   * Visible records as Arrow, in position order and of one version, in bounded memory. The fastest way to read many.
   * The batches come from the CommonJS build of apache-arrow, which is the one that LanceDB uses.
   */
  async *batches(options: Omit<ListOptions, 'offset' | 'limit'> = {}): AsyncGenerator<RecordBatch> {
    checkOptions(options, STREAM_OPTIONS);
    const [query, viewing] = this.#parse(options);
    yield* streamRecords(
      await this.#run((runtime) => withView(runtime, this.name, viewing, async (view) => view)),
      query,
    );
  }

  /** The visible record with this id, if there is one. */
  get(id: string): Promise<RolloutRecord | undefined> {
    return this.#run(async (runtime) => {
      const row = await withView(runtime, this.name, {}, (view) => getRecord(view, String(id), PUBLIC_COLUMNS));
      return row && toPlain(row);
    });
  }

  /** Waits for calls in progress, seals what this handle wrote, and lets go of the storage. */
  close(): Promise<void> {
    this.#closing ??= this.#sealAndRelease();
    return this.#closing;
  }

  #join(attempt: number): number {
    [this.#attempt, this.#fence] = [attempt, undefined];
    return attempt;
  }

  #parse(options: ListOptions): [RecordQuery, ViewOptions] {
    const { from, offset, limit, as_of } = options;
    for (const [name, value] of Object.entries({ from, offset, limit, as_of })) {
      if (value !== undefined && !(Number.isSafeInteger(value) && value >= 0)) {
        throw invalid(`${name}: expected a whole number, 0 or more, found ${value}`);
      }
    }
    const filter = parseFilter(options.filters && naming('filters', () => stringifyJson(options.filters)));
    const where = parseWhere(options.where && naming('where', () => stringifyJson(options.where)));
    const query = { filter, where, columns: chooseColumns(options.columns), from, offset, limit };
    return [query, { asOf: as_of, sealer: options.consistent ? this.#sealer : undefined }];
  }

  async #sealAndRelease(): Promise<void> {
    const runtime = this.#runtime;
    try {
      await Promise.allSettled(this.#running);
      for (const storeId of this.#unsealed)
        await runJob(runtime, 'flush', storeId, deadlineIn(runtime.clock, JOB_WORK_MS));
    } finally {
      await runtime.objects.close();
    }
  }

  async #run<T>(call: (runtime: TableRuntime) => Promise<T>): Promise<T> {
    if (this.#closing) throw invalid('This RolloutStore is closed; open a new one');
    const running = call(this.#runtime);
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }
}
