import * as z from 'zod/mini';
import { type InProcess, queryString } from '../../clients/typescript/transport.ts';
import { deadlineIn } from '../base/clock.ts';
import { invalid, messageOf, RolloutStoreError } from '../base/errors.ts';
import { JOB_WORK_MS } from '../base/limits.ts';
import type { Environment, Settings } from '../base/settings.ts';
import { type App, createApp } from '../http/app.ts';
import { parseQuery } from '../http/parameters.ts';
import { ALL_ROUTES } from '../http/routes/all.ts';
import type { RecordBatch } from '../record/arrow/apache.cjs';
import type { SentRecord } from '../record/fields.ts';
import { ListQuery } from '../shapes/reads.ts';
import type { AddResult } from '../shapes/store.ts';
import { S3Store } from '../storage/s3.ts';
import { withView } from '../store/read/view.ts';
import { chooseColumns } from '../store/records/records.ts';
import { streamRecords } from '../store/records/stream.ts';
import { parseWhere } from '../store/rollouts/where.ts';
import { runJob } from '../store/run/schedule.ts';
import { sharedSealer } from '../store/run/shared-sealer.ts';
import { parseFilter } from '../store/search/filters.ts';
import type { Report } from '../store/state/events.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { add, makeVisible, type Sealer } from '../store/write/add.ts';
import { openRuntime } from './open-runtime.ts';

const BatchesQuery = z.omit(ListQuery, { offset: true, limit: true, partial: true });

export const closed = (): RolloutStoreError => invalid('This RolloutStore is closed; open a new one');

/**
 * The service's routes, with no socket, no token, and none of a gateway's limits. A reply still has 256 MiB at most.
 * Adds and Arrow batches go round the routes, since encoding a body would cost them several times their own work.
 */
export class InProcessService implements InProcess {
  readonly url: string;
  readonly #runtime: TableRuntime;
  readonly #sealer: Sealer;
  readonly #app: App;
  readonly #running = new Set<Promise<unknown>>();
  readonly #written = new Set<string>();
  /** By request. There is no log here, so the caller gets the error itself in place of a reply that points to one. */
  readonly #faults = new Map<unknown, unknown>();
  #isClosed = false;

  private constructor(opened: TableRuntime) {
    const report: Report = (event, { storeId, requestId, error }) => {
      if (event === 'added' && storeId) this.#written.add(storeId);
      if (event === 'request_failed') this.#faults.set(requestId, error);
    };
    const { objects } = opened;
    const endpoint = objects instanceof S3Store && objects.location.endpoint;
    this.url = objects.uri('') + (endpoint ? ` at ${endpoint}` : '');
    this.#runtime = { ...opened, report };
    this.#sealer = sharedSealer(this.#runtime);
    const signer = (): Promise<string> => Promise.reject(new Error('The library signs no URL'));
    const services = { runtime: this.#runtime, sealer: this.#sealer, signer, wireBytes: Infinity, workMs: JOB_WORK_MS };
    this.#app = createApp(ALL_ROUTES, services, async () => ({ access: 'admin', stores: '*' }));
  }

  static async open(settings: Settings, env: Environment): Promise<InProcessService> {
    return new InProcessService(await openRuntime(settings, env));
  }

  fetch(path: string, init: RequestInit): Promise<Response> {
    return this.run(async ({ randomId }) => {
      const requestId = randomId();
      const reply = await this.#app.request(path, init, { requestId });
      const cause = this.#faults.get(requestId);
      if (!this.#faults.delete(requestId)) return reply;
      throw cause instanceof RolloutStoreError ? cause : new RolloutStoreError('INTERNAL', messageOf(cause), { cause });
    });
  }

  add(name: string, sent: readonly SentRecord[], held?: number, flush?: boolean): Promise<AddResult> {
    return this.run(async (runtime) => {
      const durable = await add(runtime, name, sent, held);
      const { token, visible, attempt } = flush ? await makeVisible(runtime, this.#sealer, durable) : durable;
      return { write_token: token, visible, ids: sent.map(({ id }) => id), count: sent.length, attempt };
    });
  }

  batches(name: string, options: object): Promise<AsyncIterable<RecordBatch>> {
    return this.run(async (runtime) => {
      const query = parseQuery(BatchesQuery, new URLSearchParams(queryString(options))) as z.infer<typeof BatchesQuery>;
      const [filter, where] = [parseFilter(query.filters), parseWhere(query.where)];
      const viewing = { asOf: query.as_of, sealer: query.consistent ? this.#sealer : undefined };
      const view = await withView(runtime, name, viewing, async (view) => view);
      return streamRecords(view, { ...query, filter, where, columns: chooseColumns(query.columns) });
    });
  }

  idle(): Promise<unknown> {
    return Promise.allSettled(this.#running);
  }

  async sealWritten(): Promise<void> {
    const runtime = this.#runtime;
    for (const storeId of this.#written)
      await runJob(runtime, 'flush', storeId, deadlineIn(runtime.clock, JOB_WORK_MS));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.idle();
    await this.#runtime.objects.close();
  }

  /** `idle` and `close` wait for it. */
  async run<T>(call: (runtime: TableRuntime) => Promise<T>): Promise<T> {
    if (this.#isClosed) throw closed();
    const running = call(this.#runtime);
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }
}
