import { RolloutStoreError } from '../../lib/base/errors.ts';
import { type RunEntry, type RunList, STORES_AT_ONCE, type StoreEntry } from '../../lib/shapes/catalog.ts';
import type { PurgeResult } from '../../lib/shapes/store.ts';
import type { IssuedToken, TokenRequest } from '../../lib/shapes/tokens.ts';
import { type CreateOptions, createStore } from './creation.ts';
import { checkOptions } from './options.ts';
import { Spool } from './spool/folder.ts';
import { StoreClient } from './store-client.ts';
import { type ClientOptions, Transport } from './transport.ts';

export interface StoreSearch {
  /** Only the stores that have this tag, or all of these. */
  readonly tag?: string | readonly string[];
  /** Only the stores that have each of these words within their name or a tag, in any case. */
  readonly search?: string;
}

/** A Rollout Store service, over HTTP. */
export class RolloutClient {
  /** @internal */
  readonly transport: Transport;
  /** One object for each name, since it holds the client's attempt, and the writes that it watches. */
  readonly #stores = new Map<string, StoreClient>();

  constructor(options: ClientOptions = {}) {
    this.transport = new Transport(options);
  }

  /** Makes no request, so the store need not exist yet. */
  store(name: string): StoreClient {
    const store = this.#stores.get(name) ?? new StoreClient(this.transport, name);
    this.#stores.set(name, store);
    return store;
  }

  async createStore(name: string, options: CreateOptions = {}): Promise<StoreClient> {
    checkOptions('createStore', options, ['existOk', 'config', 'tags']);
    // A store that may have been there all along keeps its attempt, or a fenced worker would get in by opening it again.
    if (await createStore(this.transport, name, options)) this.store(name).join(undefined);
    return this.store(name);
  }

  /** In natural order: `sweep-2` comes before `sweep-11`. */
  async listStores(options: StoreSearch = {}): Promise<StoreEntry[]> {
    return this.#list('/rollouts', checkOptions('listStores', options, ['tag', 'search']));
  }

  /** The same stores, each with its counts, its last step and the reward there. */
  async listRuns(options: StoreSearch = {}): Promise<RunEntry[]> {
    return this.#list('/runs', checkOptions('listRuns', options, ['tag', 'search']));
  }

  /** Signs a token for a store, or for a prefix that ends in `*`. It needs the admin token. */
  createToken(request: TokenRequest): Promise<IssuedToken> {
    return this.transport.post('/tokens', request);
  }

  /** Frees the name. `purge_within_secs` is when the bytes go: null if no cleanup is scheduled, and unset if the reply was lost. */
  async deleteStore(name: string): Promise<{ purge_within_secs?: number | null }> {
    let purge_within_secs: number | null | undefined;
    const onHeaders = (headers: Headers): void => {
      const secs = headers.get('purge-within-secs');
      if (secs) purge_within_secs = secs === 'never' ? null : Number(secs);
    };
    await this.store(name).remote.bytes({ method: 'DELETE', path: '', doneIf: 'NOT_FOUND', onHeaders });
    this.store(name).join(undefined);
    // Or it would be sent to the next store of this name.
    const spool = new Spool(this.transport.url, name);
    for (const entry of await spool.names())
      await spool.setAside(entry, new RolloutStoreError('NOT_FOUND', 'Its store was deleted'));
    return { purge_within_secs };
  }

  /** Removes the bytes of every deleted store of this name now. It never touches a live one. */
  async purgeStore(name: string): Promise<PurgeResult> {
    for (let purged_stores = 0; ; ) {
      const result = await this.store(name).remote.post<PurgeResult>('/purge');
      purged_stores = Math.max(purged_stores, result.purged_stores);
      if (result.complete) return { ...result, purged_stores };
    }
  }

  async #list(path: string, { tag, search }: StoreSearch): Promise<RunEntry[]> {
    const query = { tag: tag === undefined ? undefined : JSON.stringify([tag].flat()), search, limit: STORES_AT_ONCE };
    const entries: RunEntry[] = [];
    for (let from: string | undefined; ; ) {
      const { stores, next }: RunList = await this.transport.json({ path, query: { ...query, from } });
      entries.push(...stores);
      if (next === undefined) return entries;
      from = next;
    }
  }
}
