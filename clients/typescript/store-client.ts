import { randomUUID } from 'node:crypto';
import { hasCode, invalid } from '../../lib/base/errors.ts';
import { type Annotation, annotationRecord } from '../../lib/record/annotation.ts';
import type { RolloutRecord } from '../../lib/record/plain.ts';
import type {
  Group,
  GroupKey,
  GroupList,
  GroupOptions,
  ListOptions,
  ReadOptions,
  RecordList,
  Rollout,
  RolloutList,
  RolloutOptions,
  StatsOptions,
  StatsRow,
} from '../../lib/shapes/reads.ts';
import type {
  CleanupResult,
  EraseResult,
  FlushResult,
  Observation,
  RewindResult,
  StoreInfo,
  WriteStatus,
} from '../../lib/shapes/store.ts';
import type { TokenizerSet } from '../../lib/shapes/tokenizer.ts';
import { type EraseTarget, erase, type RewindOptions, type RewindTarget, rewind } from './hiding.ts';
import { reviveGroup, reviveRecord, reviveRollout } from './incoming.ts';
import { Membership } from './membership.ts';
import { requireRollouts } from './missing-rollouts.ts';
import { checkOptions } from './options.ts';
import { idsOf, type NewRecord, type Outgoing, prepareAll } from './outgoing.ts';
import { Remote } from './remote.ts';
import { type Sending, sendRecords } from './sender.ts';
import { Replayer } from './spool/replay.ts';
import { getTokenizer, setTokenizer } from './tokenizer.ts';
import { decodeJson, jsonBody, type Transport } from './transport.ts';
import { BackgroundWriter, type WriterOptions } from './writer.ts';

export interface Added {
  readonly ids: string[];
  /** One for each request that it took. */
  readonly write_tokens: string[];
}

export interface AddOptions {
  /** Make the records visible before the call returns. */
  readonly flush?: boolean;
}

export interface UpdateOptions {
  /** Takes the place of the whole config. Null removes it. */
  readonly config?: unknown;
  /** Sets these keys of the config, and leaves its others. */
  readonly mergeConfig?: Readonly<Record<string, unknown>>;
  /** Takes the place of all the tags. */
  readonly tags?: readonly string[];
  readonly addTags?: readonly string[];
  readonly removeTags?: readonly string[];
  /** Change nothing, and throw, if a rewind has ended this attempt. */
  readonly ifAttempt?: number;
}

/** A row whose key has the form that `by` gives it. */
export type StatsRowBy<By> = By extends 'group'
  ? StatsRow<GroupKey>
  : By extends readonly unknown[]
    ? StatsRow<StatsRow['key'][]>
    : StatsRow;

/** One store. Get it from `RolloutClient`, or with no server, from `RolloutStore.open`. */
export class StoreClient {
  readonly name: string;
  /** @internal */
  readonly remote: Remote;
  protected membership: Membership;

  constructor(transport: Transport, name: string) {
    this.name = name;
    this.remote = new Remote(transport, name);
    this.membership = new Membership(undefined, name);
  }

  /** The attempt that this client's adds belong to: that of its first add, its last rewind or its last `rejoin()`. */
  get attempt(): number | undefined {
    return this.membership.attempt;
  }

  /**
   * Durable on return, and not visible until a seal: call `flush()`, or pass `{ flush: true }`.
   * A bad record throws before anything is sent. Any amount goes; if it fails midway, `UnsentRecordsError` names the rest.
   * After somebody else's rewind it throws `FencedError`, and from then on for any record, until `rejoin()`.
   */
  async add(records: readonly NewRecord[], options: AddOptions = {}): Promise<Added> {
    const { flush } = checkOptions('add', options, ['flush']);
    return this.addPrepared(prepareAll(records), { flush });
  }

  /** @internal For the command line, which keeps records as the JSON that it read. */
  addPrepared(records: readonly Outgoing[], { flush }: AddOptions): Promise<Added> {
    return this.membership.track(this.#send(records, { flush, membership: this.membership }));
  }

  /** Regrades, labels or excludes rollouts, or leaves a note. It is an add that is never fenced, and the latest wins. */
  async annotate(rolloutIds: string | readonly string[], fields: Annotation, options: AddOptions = {}): Promise<Added> {
    const { flush } = checkOptions('annotate', options, ['flush']);
    const { grader_id: _, ...said } = fields;
    if (Object.values(said).every((value) => value === undefined))
      throw invalid('annotate: give a reward, metrics, include_in_training, an exclude_reason or a note in content');
    const ids = [rolloutIds].flat();
    const records = prepareAll(ids.map((id) => annotationRecord(id, fields, randomUUID())));
    await requireRollouts(this, ids);
    return this.#send(records, { flush });
  }

  /** A writer whose `add` returns at once. Always `close()` it. */
  writer(options?: WriterOptions): BackgroundWriter {
    return new BackgroundWriter(this.remote, () => this.membership, options);
  }

  /** A write's state and its counts of records set aside, after waiting up to `waitSecs` (25 at most) for it to become visible. */
  async writeStatus(writeToken: string, options: { waitSecs?: number } = {}): Promise<WriteStatus> {
    const { waitSecs = 0 } = checkOptions('writeStatus', options, ['waitSecs']);
    return this.remote.get(`/writes/${encodeURIComponent(writeToken)}`, { wait: waitSecs });
  }

  async writeState(writeToken: string, options: { waitSecs?: number } = {}): Promise<WriteStatus['state']> {
    return (await this.writeStatus(writeToken, options)).state;
  }

  /** Its version, attempt, tags and config. */
  info(): Promise<StoreInfo> {
    return this.remote.get('');
  }

  /** Changes the config and the tags, all or nothing. */
  async update(options: UpdateOptions): Promise<StoreInfo> {
    checkOptions('update', options, ['config', 'mergeConfig', 'tags', 'addTags', 'removeTags', 'ifAttempt']);
    const {
      config,
      mergeConfig: merge_config,
      tags,
      addTags: add_tags,
      removeTags: remove_tags,
      ifAttempt: if_attempt,
    } = options;
    const body = jsonBody({ config, merge_config, tags, add_tags, remove_tags, if_attempt });
    return decodeJson(await this.remote.bytes({ method: 'PATCH', path: '', ...body }));
  }

  observe(): Promise<Observation> {
    return this.remote.get('/observe');
  }

  /** Makes every acknowledged record visible. Call again while `complete` is false. */
  flush(): Promise<FlushResult> {
    return this.#seal('flush');
  }

  /** Seals, merges and sweeps. Call again while `complete` is false. */
  cleanup(): Promise<CleanupResult> {
    return this.#seal('cleanup');
  }

  /**
   * Hides whole rollouts, frees their ids and begins a new attempt, which this client joins. Other writers are fenced.
   * It first waits for this client's own adds, those in its writers too, and sends the spool, so that it covers them.
   */
  async rewind(target: RewindTarget, options: RewindOptions = {}): Promise<RewindResult> {
    const ended = this.membership;
    await ended.drain();
    const replayer = new Replayer(this.remote);
    for (const name of await replayer.spool.names()) await replayer.sendOrWarn(name);
    const result = await rewind(this.remote, target, options);
    if (options.dryRun) return result;
    this.join(result.attempt);
    // What a writer could neither send nor spool must not take the new attempt for its own.
    ended.attempt ??= result.attempt - 1;
    return result;
  }

  /** Joins the current attempt, and answers it. An append token cannot read that, and joins with its next add. */
  async rejoin(): Promise<number | undefined> {
    const info = await this.remote.standing().catch((error) => {
      if (!hasCode(error, 'FORBIDDEN')) throw error;
    });
    this.join(info?.attempt);
    return this.attempt;
  }

  /** @internal With no attempt, the next add takes the current one. */
  join(attempt: number | undefined): void {
    this.membership = new Membership(attempt, this.name);
  }

  /** Hides records from every version at once; cleanup then removes their bytes. It needs the admin token. */
  erase(target: EraseTarget, options: { dryRun?: boolean } = {}): Promise<EraseResult> {
    return erase(this.remote, target, options);
  }

  /** Takes the contents of a Hugging Face `tokenizer.json`, with which the viewer shows tokens as text. */
  setTokenizer(file: string | Uint8Array): Promise<TokenizerSet> {
    return setTokenizer(this.remote, file);
  }

  /** The text of the store's `tokenizer.json`; undefined if it has none. */
  tokenizer(): Promise<string | undefined> {
    return getTokenizer(this.remote);
  }

  async get(id: string, options: ReadOptions = {}): Promise<RolloutRecord | undefined> {
    const { record } = await this.remote.get<{ record: RolloutRecord | null }>('/records/-', { ...options, id });
    return record ? reviveRecord(record) : undefined;
  }

  /** A record's payload; undefined if it has none. */
  async blob(id: string): Promise<Uint8Array | undefined> {
    try {
      return await this.remote.bytes({ path: '/records/-/blob', query: { id } });
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
      // A missing store is a 404 too, and is an error.
      await this.remote.standing();
      return undefined;
    }
  }

  /** A rollout's records, by `sequence_order` and then position. */
  async trajectory(rolloutId: string, options: ReadOptions = {}): Promise<RolloutRecord[]> {
    const { records } = await this.remote.get<{ records: RolloutRecord[] }>('/trajectories/-', {
      ...options,
      rollout_id: rolloutId,
    });
    return records.map(reviveRecord);
  }

  /** One page of records. */
  async list(options: ListOptions = {}): Promise<RecordList> {
    const page = await this.remote.page<RecordList>('records', options);
    page.records.forEach(reviveRecord);
    return page;
  }

  /** Every matching record, a page at a time. */
  async *records(options: ListOptions = {}): AsyncGenerator<RolloutRecord> {
    for await (const records of this.remote.pages<RolloutRecord>('records', options)) yield* records.map(reviveRecord);
  }

  /** One page of rollouts, each as one row. Pass its `next` as `from` to go on. */
  async listRollouts(options: RolloutOptions = {}): Promise<RolloutList> {
    const page = await this.remote.page<RolloutList>('trajectories', options);
    page.rollouts.forEach(reviveRollout);
    return page;
  }

  /** Every matching rollout of one version, a page at a time. */
  async *rollouts(options: RolloutOptions = {}): AsyncGenerator<Rollout> {
    for await (const rows of this.remote.pages<Rollout>('trajectories', options)) yield* rows.map(reviveRollout);
  }

  /** One page of complete groups. Save its `next` with your checkpoint. */
  async listGroups(options: GroupOptions): Promise<GroupList> {
    const page = await this.remote.page<GroupList>('groups', options);
    page.groups.forEach(reviveGroup);
    return page;
  }

  /** Every complete group, a page at a time. To resume after one, pass its `completed_at + 1` as `from`. */
  async *groups(options: Omit<GroupOptions, 'shard' | 'wait'>): AsyncGenerator<Group> {
    const { shard, wait }: GroupOptions = options;
    if (shard !== undefined || wait !== undefined)
      throw invalid('shard and wait apply to one page of a fixed size; use listGroups, with a limit');
    for await (const groups of this.remote.pages<Group>('groups', options)) yield* groups.map(reviveGroup);
  }

  async stats<By extends StatsOptions['by'] = 'step'>(
    options: StatsOptions & { readonly by?: By } = {},
  ): Promise<StatsRowBy<By>[]> {
    return (await this.remote.page<{ rows: StatsRowBy<By>[] }>('stats', options)).rows;
  }

  async #seal<T>(job: string): Promise<T> {
    const result = await this.remote.post<T>(`/${job}`);
    await this.remote.conflicts.check();
    return result;
  }

  async #send(records: readonly Outgoing[], sending: Sending): Promise<Added> {
    if (sending.flush && records.length === 0) await this.flush();
    const write_tokens = await sendRecords(this.remote, records, { ...sending, conflicts: this.remote.conflicts });
    return { ids: idsOf(records), write_tokens };
  }
}
