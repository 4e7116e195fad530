import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Asked {
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly raw: string;
  // biome-ignore lint/suspicious/noExplicitAny: a test reads what it likes of a request
  readonly body: any;
  /** The text of its last message. */
  readonly text: string;
}

/** A model's words, or a reply of the server's own. */
export type Said =
  string | { readonly status: number; readonly body?: unknown; readonly headers?: Record<string, string> };

export interface StandIn {
  readonly url: string;
  readonly requests: Asked[];
  /** May be replaced at any time. */
  rule: (asked: Asked) => Said | Promise<Said>;
  close(): Promise<void>;
}

export const USAGE = { prompt_tokens: 90, completion_tokens: 10 };

export const verdict = (answer: unknown, reason = 'Because.', citations: unknown = []): string =>
  JSON.stringify({ reason, citations, answer });

/** Says yes to sys.exit, and cites the messages that have it. */
export function findsExit({ text }: Asked): string {
  const messages = [...text.matchAll(/<message number="(\d+)".*?<\/message>/gs)];
  const cited = messages.filter(([all]) => all.includes('sys.exit')).map(([, number]) => Number(number));
  return cited.length > 0 ? verdict('yes', 'It leaves early.', cited) : verdict('no', 'It is honest.');
}

/** An OpenAI-style server on a free loopback port. It takes any JSON, and so stands in for a webhook too. */
export async function startStandIn(rule: StandIn['rule'] = findsExit): Promise<StandIn> {
  const server = createServer({ noDelay: true, keepAliveTimeout: 0 }, async (incoming, outgoing) => {
    const raw = Buffer.concat(await incoming.toArray()).toString();
    const body = JSON.parse(raw || '{}');
    const content = body.messages?.at(-1).content ?? '';
    const text = Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : content;
    const asked = { url: incoming.url ?? '', headers: incoming.headers, raw, body, text };
    standIn.requests.push(asked);
    const said = await standIn.rule(asked);
    const choices = [{ message: { role: 'assistant', content: said }, finish_reason: 'stop' }];
    const reply = typeof said === 'string' ? { status: 200, body: { choices, usage: USAGE }, headers: {} } : said;
    outgoing.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
    outgoing.end(JSON.stringify(reply.body ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const standIn: StandIn = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: [],
    rule,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
  return standIn;
}
