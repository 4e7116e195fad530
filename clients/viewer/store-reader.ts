import type { RolloutRecord } from '../../lib/record/plain.ts';
import { type Query, type QueryName, wholePage } from '../../lib/shapes/partial.ts';
import type {
  Cursor,
  GroupList,
  ListOptions,
  RecordList,
  RolloutList,
  RolloutOptions,
  StatsOptions,
  StatsRow,
} from '../../lib/shapes/reads.ts';
import type { Observation, RejectedList } from '../../lib/shapes/store.ts';
import { storePath } from '../typescript/store-path.ts';
import { parseJson, queryString, request, requestJson } from './request.ts';

export type { RolloutRecord };

/** No group is this large, so all count as incomplete, and are listed with every rollout, rewarded or not. */
const ANY_GROUP = { size: 1_000_000, incomplete: true };
/** Groups leave out excluded rollouts unless a test names them. This one drops none. */
const ANY_ROLLOUT = { include_in_training: { in: [true, false, null] } };
/** API Gateway takes 10 KB of URL and headers. */
const MAX_QUERY_CHARS = 6000;

export async function readStoreNames(signal: AbortSignal): Promise<string[]> {
  return (await requestJson<{ stores: { name: string }[] }>('/rollouts', {}, signal)).stores.map(({ name }) => name);
}

/** The reads of one store, until `signal` aborts. */
export class StoreReader {
  readonly #path: string;
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: ((share: number) => void) | undefined;

  /** `onProgress` hears how far through the store a list has come, whenever it takes another request. */
  constructor(name: string, signal?: AbortSignal, onProgress?: (share: number) => void) {
    this.#onProgress = onProgress;
    this.#path = storePath(name);
    this.#signal = signal;
  }

  /** Another store's, which ends with this one. */
  readonly of = (name: string): StoreReader => new StoreReader(name, this.#signal);

  observe(): Promise<Observation> {
    return this.#get('/observe');
  }

  rejected(offset: number, limit: number): Promise<RejectedList> {
    return this.#get('/rejected', { offset, limit });
  }

  async stats<Key = StatsRow['key']>(options: StatsOptions): Promise<StatsRow<Key>[]> {
    return (await this.statsPage<Key>(options)).rows;
  }

  statsPage<Key>(options: StatsOptions): Promise<Cursor & { rows: StatsRow<Key>[] }> {
    return this.#page('stats', options);
  }

  groups(options: ListOptions): Promise<GroupList> {
    return this.#page('groups', { ...ANY_GROUP, ...options, where: { ...ANY_ROLLOUT, ...options.where } });
  }

  rollouts(options: RolloutOptions): Promise<RolloutList> {
    return this.#page('trajectories', options);
  }

  list(options: ListOptions): Promise<RecordList> {
    return this.#page('records', options);
  }

  async record(id: string, columns: readonly string[]): Promise<RolloutRecord | null> {
    return (await this.#get<{ record: RolloutRecord | null }>('/records/-', { id, columns })).record;
  }

  /** By their ids. */
  async records(ids: readonly string[], columns: readonly string[]): Promise<Map<string, RolloutRecord>> {
    const { records = [] } = ids.length > 0 ? await this.list({ filters: { id: { in: ids } }, columns }) : {};
    return new Map(records.map((record) => [record.id, record]));
  }

  async trajectory(rollout_id: string, columns: readonly string[]): Promise<RolloutRecord[]> {
    return (await this.#get<{ records: RolloutRecord[] }>('/trajectories/-', { rollout_id, columns })).records;
  }

  async payload(id: string): Promise<ArrayBuffer> {
    return (await request(`${this.#path}/records/-/blob`, { id }, this.#signal)).arrayBuffer();
  }

  /** One request, by POST if its URL would be too long. The server may cut the page short, even to nothing. */
  async send(name: QueryName, given: Query): Promise<string> {
    const query = { ...given, partial: true };
    const reply =
      queryString(query).length <= MAX_QUERY_CHARS
        ? await request(`${this.#path}/${name}`, query, this.#signal)
        : await request(`${this.#path}/query/${name}`, {}, this.#signal, query);
    return reply.text();
  }

  #page<T>(name: QueryName, query: Query): Promise<T> {
    return wholePage(name, query, async (rest) => {
      if (rest !== query && name !== 'stats' && !query.order)
        this.#onProgress?.(Number(rest.from) / Number(rest.as_of));
      return parseJson(await this.send(name, rest)) as Cursor & Record<string, unknown>;
    });
  }

  #get<T>(path: string, query?: object): Promise<T> {
    return requestJson(this.#path + path, query, this.#signal);
  }
}
