// With `partial=true` a read that runs out of time answers what it has, and a cursor. This is how clients go on from there.

import type { Cursor } from './reads.ts';

/** The reads that take filters, each with the member of its reply that holds the items. */
export const ITEMS = { records: 'records', trajectories: 'rollouts', groups: 'groups', stats: 'rows' } as const;
export type QueryName = keyof typeof ITEMS;

/** The parameters that decide how a read goes on. All others are passed along as they are. */
export interface Query {
  readonly where?: object;
  readonly from?: number;
  readonly limit?: number;
  readonly offset?: number;
  readonly order?: string;
  readonly by?: string | readonly string[];
  readonly shard?: string;
  readonly wait?: number;
  readonly as_of?: number;
  readonly consistent?: boolean;
}

/** The page that `query` asks for, whole, in as many requests as it takes. `send` makes one, with `partial=true`. */
export async function wholePage<Reply>(
  name: QueryName,
  query: Query,
  send: (query: Query) => Promise<Cursor & Record<string, unknown>>,
): Promise<Reply> {
  const { limit, wait } = query;
  const startMs = Date.now();
  const items: unknown[] = [];
  for (let rest = query; ; ) {
    const reply = await send(rest);
    for (const item of reply[ITEMS[name]] as unknown[]) items.push(item);
    const left = limit === undefined ? undefined : limit - items.length;
    // A shard comes whole or is empty.
    const isFull = query.shard === undefined ? left === 0 : reply.is_full;
    if (!reply.has_more || isFull) return { ...reply, [ITEMS[name]]: items } as Reply;
    // A wait is for later versions, and goes on for what is left of it.
    const waitLeft = wait && Math.max(0, Math.ceil(wait - (Date.now() - startMs) / 1000));
    rest = {
      ...query,
      from: reply.next,
      offset: undefined,
      limit: left,
      wait: waitLeft,
      consistent: undefined,
      as_of: wait ? query.as_of : reply.version,
    };
  }
}
