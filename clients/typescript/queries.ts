import { ITEMS, type Query, type QueryName, wholePage } from '../../lib/shapes/partial.ts';
import type { Cursor } from '../../lib/shapes/reads.ts';
import { pages } from './paging.ts';
import { decodeJson, jsonBody, queryString, type Transport } from './transport.ts';

/** API Gateway allows 10,240 bytes for a request's line and headers together. */
const MAX_QUERY_CHARS = 6000;
/** A rollout's row is small, and each page of them costs a fold. */
const FIRST_ROLLOUTS = 2000;

/** One store's lists of records, rollouts, groups and stats. */
export class Queries {
  readonly #transport: Transport;
  readonly #path: string;

  constructor(transport: Transport, storePath: string) {
    this.#transport = transport;
    this.#path = storePath;
  }

  /** One request, by POST if its URL would be too long. The server may cut the page short, even to nothing. */
  send(name: QueryName, given: Query, headers: Record<string, string> = {}): Promise<Buffer> {
    const query = { ...given, partial: true };
    if (queryString(query).length <= MAX_QUERY_CHARS) {
      return this.#transport.bytes({ path: `${this.#path}/${name}`, query, headers });
    }
    return this.#transport.bytes({ method: 'POST', path: `${this.#path}/query/${name}`, ...jsonBody(query, headers) });
  }

  page<Reply>(name: QueryName, query: Query): Promise<Reply> {
    return wholePage(name, query, async (rest) => decodeJson(await this.send(name, rest)));
  }

  /** Every item, or the first `limit`, a page at a time. */
  pages<Item>(name: Exclude<QueryName, 'stats'>, query: Query): AsyncGenerator<Item[]> {
    // What a rollout is, and whether it matches, changes as records arrive. Such reads stay on their first version.
    const isPinned = name === 'trajectories' || (name === 'records' && query.where !== undefined);
    const first = name === 'trajectories' ? FIRST_ROLLOUTS : undefined;
    let rest = query;
    return pages({ ...query, first }, async (from, limit) => {
      const body = await this.send(name, { ...rest, from, limit });
      const reply = decodeJson<Cursor & Record<string, Item[]>>(body);
      // One seal covers every write that was acknowledged before the call, and the cursor is past the offset.
      rest = { ...rest, consistent: undefined, offset: undefined, as_of: isPinned ? reply.version : rest.as_of };
      const items = reply[ITEMS[name]] ?? [];
      return { items, count: items.length, bytes: body.length, next: reply.next, has_more: reply.has_more };
    });
  }
}
