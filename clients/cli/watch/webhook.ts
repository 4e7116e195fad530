import { invalid, messageOf } from '../../../lib/base/errors.ts';

const TIMEOUT_MS = 10_000;
const MAX_UNSENT = 100;
const ESCAPES: Readonly<Record<string, string>> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** Posts `{"text": …}`, as Slack takes it. Its URL is a secret, so messages name only the origin. */
export class Webhook {
  readonly #url: URL;
  readonly #warn: (message: string) => void;
  readonly #unsent: string[] = [];
  #isDown = false;

  constructor(url: string, warn: (message: string) => void) {
    this.#url = new URL(url);
    this.#warn = warn;
  }

  /** Posts these after any that could not be posted before. Throws if the webhook refuses them for good. */
  async send(texts: readonly string[]): Promise<void> {
    this.#unsent.push(...texts);
    for (let [text] = this.#unsent; text !== undefined; [text] = this.#unsent) {
      const trouble = await this.#post(text);
      if (trouble && !this.#isDown)
        this.#warn(`The webhook at ${this.#url.origin} ${trouble}. Trying again until it works.`);
      this.#isDown = trouble !== undefined;
      if (trouble) break;
      this.#unsent.shift();
    }
    this.#unsent.splice(MAX_UNSENT);
  }

  async #post(plain: string): Promise<string | undefined> {
    // With these, a name such as <!channel> or *best* calls nobody and formats nothing.
    const body = JSON.stringify({ text: plain.replace(/[&<>]/g, (sign) => ESCAPES[sign] as string), mrkdwn: false });
    const headers = { 'content-type': 'application/json' };
    let status: number;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const reply = await fetch(this.#url, { method: 'POST', headers, body, redirect: 'manual', signal });
      ({ status } = reply);
      await reply.body?.cancel().catch(() => {});
    } catch (error) {
      return `gave no reply (${messageOf((error as Error).cause ?? error)})`;
    }
    if (status < 300) return undefined;
    if (status === 408 || status === 429 || status >= 500) return `answered ${status}`;
    throw invalid(`The webhook at ${this.#url.origin} answered ${status}; check --webhook`);
  }
}
