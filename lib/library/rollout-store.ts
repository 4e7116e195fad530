import { type CreateOptions, createStore } from '../../clients/typescript/creation.ts';
import { checkOptions } from '../../clients/typescript/options.ts';
import { identify, idsOf, type NewRecord } from '../../clients/typescript/outgoing.ts';
import { sendAdd, unsent } from '../../clients/typescript/sender.ts';
import { type Added, type AddOptions, StoreClient } from '../../clients/typescript/store-client.ts';
import { type ClientOptions, Transport } from '../../clients/typescript/transport.ts';
import type { BackgroundWriter, WriterOptions } from '../../clients/typescript/writer.ts';
import { hasCode } from '../base/errors.ts';
import { type Environment, readSettings } from '../base/settings.ts';
import { checkName } from '../format/keys.ts';
import type { RecordBatch } from '../record/arrow/apache.cjs';
import { parseRecords } from '../record/plain-input.ts';
import type { ListOptions } from '../shapes/reads.ts';
import type { AddResult, EraseResult, RewindResult } from '../shapes/store.ts';
import type { TokenizerSet } from '../shapes/tokenizer.ts';
import { closed, InProcessService } from './in-process.ts';

export interface RolloutStoreOptions extends Pick<ClientOptions, 'onConflict'>, Omit<CreateOptions, 'existOk'> {
  readonly name: string;
  /** A folder, or `s3://bucket/prefix`. The default is `ROLLOUT_STORAGE_URI`, and then `./data`. */
  readonly uri?: string;
  /** Where the settings and the AWS variables come from. The default is `process.env`. */
  readonly env?: Environment;
}

/** The client of one store, straight on its folder or bucket, with no server. It runs no schedule: call `flush` and `cleanup`. */
export class RolloutStore extends StoreClient {
  readonly #service: InProcessService;
  #writers: BackgroundWriter[] = [];
  #closing: Promise<void> | undefined;

  private constructor(service: InProcessService, transport: Transport, name: string) {
    super(transport, name);
    this.#service = service;
  }

  /** Opens the store, and creates it if there is none of that name. It gains the `tags`, and takes the `config`. */
  static async open(options: RolloutStoreOptions): Promise<RolloutStore> {
    checkOptions('open', options, ['name', 'uri', 'env', 'onConflict', 'config', 'tags']);
    const { name, uri, env = process.env, config, tags } = options;
    checkName(name);
    const settings = readSettings(env);
    const service = await InProcessService.open({ ...settings, storageUri: uri ?? settings.storageUri }, env);
    const transport = new Transport({ token: '', onConflict: options.onConflict }, service);
    await createStore(transport, name, { existOk: true, config, tags }).catch(async (error) => {
      await service.close();
      throw error;
    });
    return new RolloutStore(service, transport, name);
  }

  /**
   * Durable on return, all or nothing, and not visible until a seal. Sending it again is harmless.
   * To read the records at once, call `flush()`, or pass `{ flush: true }` (`flush=true` over HTTP).
   * After somebody else's rewind it throws `FencedError`, and from then on for any record, until `rejoin()`.
   */
  override add(records: readonly NewRecord[], options: AddOptions = {}): Promise<AddResult & Added> {
    return this.#run(async () => {
      const { flush } = checkOptions('add', options, ['flush']);
      const sent = parseRecords(identify(records));
      const [{ conflicts }, { membership }] = [this.remote, this];
      const post = (attempt?: number): Promise<AddResult> => this.#service.add(this.name, sent, attempt, flush);
      const hasOwnIds = records.some(({ id }) => id !== undefined && id !== null);
      const result = await membership.track(sendAdd(post, hasOwnIds, { conflicts, membership })).catch((error) => {
        throw hasCode(error, 'FENCED') ? unsent(idsOf(sent), error) : error;
      });
      if (flush) await conflicts.check();
      return { ...result, write_tokens: [result.write_token] };
    });
  }

  // These change the store in several steps, so `close` must wait for the call, and not only for a request.

  override annotate(...given: Parameters<StoreClient['annotate']>): Promise<Added> {
    return this.#run(() => super.annotate(...given));
  }

  override rewind(...given: Parameters<StoreClient['rewind']>): Promise<RewindResult> {
    return this.#run(() => super.rewind(...given));
  }

  override erase(...given: Parameters<StoreClient['erase']>): Promise<EraseResult> {
    return this.#run(() => super.erase(...given));
  }

  override setTokenizer(file: string | Uint8Array): Promise<TokenizerSet> {
    return this.#run(() => super.setTokenizer(file));
  }

  override writer(options?: WriterOptions): BackgroundWriter {
    if (this.#closing) throw closed();
    const writer = super.writer(options);
    this.#writers = [...this.#writers.filter(({ hasEnded }) => !hasEnded), writer];
    return writer;
  }

  /**
   * Visible records as Arrow, in position order and of one version, in bounded memory. The fastest way to read many.
   * The batches come from the CommonJS build of apache-arrow, which is the one that LanceDB uses.
   */
  async *batches(options: Omit<ListOptions, 'offset' | 'limit'> = {}): AsyncGenerator<RecordBatch> {
    yield* await this.#service.batches(this.name, options);
  }

  /** Waits for its writers and for calls in progress, seals what this handle wrote, and lets go of the storage. */
  close(): Promise<void> {
    this.#closing ??= this.#sealAndRelease();
    return this.#closing;
  }

  async #sealAndRelease(): Promise<void> {
    try {
      // A writer has warned of what it could not store, and its own `close` throws that.
      await Promise.allSettled([
        this.#service.idle(),
        ...this.#writers.map((writer) => writer.close({ flush: false })),
      ]);
      await this.#service.sealWritten();
      await this.remote.conflicts.check();
    } finally {
      await this.#service.close();
    }
  }

  async #run<T>(call: () => Promise<T>): Promise<T> {
    if (this.#closing) throw closed();
    return this.#service.run(call);
  }
}
