import type { RecordInput, RolloutRecord } from '../../lib/record/plain.ts';

// The replies are spelled out here, and not imported, so that a renamed field fails a test.

export interface Added {
  write_token: string;
  visible: boolean;
  ids: string[];
  count: number;
  version: number;
  attempt: number;
}

export interface Rewound {
  version: number;
  attempt: number;
  hidden_rows: number;
  restored_rows: number;
  to: number;
}

export interface Observed {
  row_count: number;
  unflushed_rows: number;
  unflushed_segments: number;
  flush_lag_ms: number;
  pending_wal_generations: number;
  fragment_count: number;
  version: number;
  attempt: number;
  fenced_rows: number;
  last_updated: number;
  bytes: number;
  duplicate_rows: number;
  conflicting_rows: number;
  rejected_segments: number;
  tables: string[];
  hidden: { from: number; until: number }[];
  rewinds: { to: number; version: number }[];
  pending_erasures: number;
  damaged_tables: { uri: string; from: number; until: number; reason: string }[];
}

export interface Flushed {
  version: number;
  sealed_rows: number;
  complete: boolean;
}

export interface Listed {
  records: RolloutRecord[];
  next: number;
  has_more: boolean;
  version: number;
}

export interface Reply<Body = unknown> {
  readonly status: number;
  readonly headers: Headers;
  /** Parsed if it is JSON, and otherwise the text. */
  readonly body: Body;
}

export interface Sending {
  /** A value that is not a string is sent as JSON. */
  readonly query?: Record<string, unknown>;
  readonly json?: unknown;
  readonly body?: string | Uint8Array<ArrayBuffer>;
  readonly headers?: Record<string, string>;
}

/** The routes under one URL. */
class Routes {
  readonly baseUrl: string;

  constructor(baseUrl: string) {
    this.baseUrl = baseUrl;
  }

  /** Answers the reply, whatever its status. */
  async send<Body = unknown>(method: string, path: string, sending: Sending = {}): Promise<Reply<Body>> {
    const { query = {}, json, body, headers } = sending;
    const url = new URL(this.baseUrl + path);
    for (const [name, value] of Object.entries(query)) {
      url.searchParams.set(name, typeof value === 'string' ? value : JSON.stringify(value));
    }
    const reply = await fetch(url, {
      method,
      body: json === undefined ? body : JSON.stringify(json),
      headers: { ...(json !== undefined && { 'content-type': 'application/json' }), ...headers },
    });
    const text = await reply.text();
    const isJson = reply.headers.get('content-type')?.startsWith('application/json');
    return { status: reply.status, headers: reply.headers, body: isJson ? JSON.parse(text) : text };
  }

  /** Answers the body, and throws on any other status than `status`. */
  async require<Body>(status: number, method: string, path: string, sending?: Sending): Promise<Body> {
    const reply = await this.send<Body>(method, path, sending);
    if (reply.status === status) return reply.body;
    throw new Error(`${method} ${this.baseUrl}${path} answered ${reply.status}: ${JSON.stringify(reply.body)}`);
  }
}

export class Api extends Routes {
  constructor(serverUrl: string) {
    super(`${serverUrl}/api/v1`);
  }

  store(name = 'run'): StoreApi {
    return new StoreApi(`${this.baseUrl}/rollouts/${name}`);
  }

  async createStore(name = 'run'): Promise<StoreApi> {
    await this.require(201, 'POST', '/rollouts', { json: { name } });
    return this.store(name);
  }
}

export class StoreApi extends Routes {
  add(records: readonly RecordInput[], query?: Sending['query']): Promise<Added> {
    return this.require(201, 'POST', '/records', { json: { records }, query });
  }

  async writeState(token: string, query?: Sending['query']): Promise<string> {
    const path = `/writes/${encodeURIComponent(token)}`;
    return (await this.require<{ state: string }>(200, 'GET', path, { query })).state;
  }

  observe(): Promise<Observed> {
    return this.require(200, 'GET', '/observe');
  }

  /** How far along their way the records are. */
  async counts(): Promise<[visible: number, unflushed: number, pendingGenerations: number]> {
    const { row_count, unflushed_rows, pending_wal_generations } = await this.observe();
    return [row_count, unflushed_rows, pending_wal_generations];
  }

  flush(): Promise<Flushed> {
    return this.require(200, 'POST', '/flush');
  }

  cleanup(): Promise<Flushed & { merged_generations: number }> {
    return this.require(200, 'POST', '/cleanup');
  }

  rewind(json: object): Promise<Rewound> {
    return this.require(200, 'POST', '/rewind', { json });
  }

  /** The items of a list. */
  async read(list: 'trajectories' | 'groups' | 'stats', query?: Sending['query']): Promise<Record<string, unknown>[]> {
    const page = await this.require(200, 'GET', `/${list}`, { query });
    return page[{ trajectories: 'rollouts', groups: 'groups', stats: 'rows' }[list]];
  }

  list(query?: Sending['query']): Promise<Listed> {
    return this.require(200, 'GET', '/records', { query });
  }

  async ids(query?: Sending['query']): Promise<string[]> {
    return (await this.list(query)).records.map(({ id }) => id);
  }

  async get(id: string): Promise<RolloutRecord | null> {
    const path = `/records/${encodeURIComponent(id)}`;
    return (await this.require<{ record: RolloutRecord | null }>(200, 'GET', path)).record;
  }
}
