// The one place that talks to a judge, and that holds its key.

import { setTimeout as sleep } from 'node:timers/promises';
import OpenAI, { APIError } from 'openai';
import type { ChatCompletionMessageParam } from 'openai/resources/chat/completions';
import { invalid, messageOf } from '../../../lib/base/errors.ts';
import type { Question } from './question.ts';
import { type Refusal, remedyFor, retryAfterMs } from './refusal.ts';
import { verdictSchema } from './verdict.ts';

/** As long as Node's fetch waits for a reply to start. */
const TIMEOUT_MS = 5 * 60_000;
const [FIRST_PAUSE_MS, MAX_PAUSE_MS, MAX_RETRY_AFTER_MS] = [250, 60_000, 3_600_000];
const TRIES = 4;
const MAX_ERROR_CHARS = 300;
/** A shorter key is a placeholder, such as "none", and may well be a word of a reason. */
const MIN_SECRET_CHARS = 8;
const CHARS_PER_TOKEN = 4;

export interface JudgeSettings {
  readonly url: string;
  readonly key: string | undefined;
  /** How long one request waits for a judge that is busy or down. */
  readonly patienceMs: number;
  /** Ends the waiting, and no request that is under way. */
  readonly stop: AbortSignal;
  warn(message: string): void;
}

export type Reply =
  | { readonly kind: 'text'; readonly text: string; readonly isCutOff: boolean }
  | { readonly kind: 'too_long' | 'failed' | 'stopped'; readonly why: string };

export class Judge {
  /** As the judge counts them. Where it does not, they are estimated from the text. */
  readonly tokens = { input: 0, output: 0 };
  readonly #client: OpenAI;
  readonly #question: Question;
  readonly #settings: JudgeSettings;
  #takesSchema = true;
  #hasAnswered = false;
  /** When one request is told to wait, all do. */
  #resumeMs = 0;
  #warnedMs = 0;

  constructor(question: Question, settings: JudgeSettings) {
    const { url, key } = settings;
    // fetch would refuse it with a message that holds the key.
    if (key && !/^[!-~]+$/.test(key)) throw invalid('OPENAI_API_KEY: expected one key, in printable ASCII');
    this.#question = question;
    this.#settings = settings;
    // The package would fill in from the environment whatever is not set here.
    this.#client = new OpenAI({
      baseURL: url,
      apiKey: key || 'none',
      organization: null,
      project: null,
      logLevel: 'off',
      maxRetries: 0,
      timeout: TIMEOUT_MS,
      fetch: (target, init) => {
        const headers = { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) };
        return fetch(target, { ...init, headers, redirect: 'manual' });
      },
    });
  }

  /** Throws only if no request can succeed. */
  async ask(messages: ChatCompletionMessageParam[]): Promise<Reply> {
    const { patienceMs, stop, url } = this.#settings;
    const giveUpMs = Date.now() + patienceMs;
    for (let [tries, waits] = [0, 0]; ; ) {
      while (Date.now() < this.#resumeMs) {
        await this.#pause(this.#resumeMs - Date.now());
        if (stop.aborted) return { kind: 'stopped', why: '' };
      }
      const hasSchema = this.#takesSchema;
      try {
        return await this.#send(messages, hasSchema);
      } catch (error) {
        const refusal = refusalOf(error);
        const remedy = remedyFor(refusal, this.#hasAnswered);
        const said = this.#withoutKey(refusal.message).slice(0, MAX_ERROR_CHARS).toWellFormed();
        const why = `The judge at ${new URL(url).origin} ${refusal.status ? 'answered' : 'gave no reply:'} ${said}`;
        if (typeof remedy === 'object') throw invalid(`${why}. ${remedy.stop}`);
        if (remedy === 'shorten') return { kind: 'too_long', why };
        if (remedy === 'drop_schema' && hasSchema) this.#takesSchema = false;
        else if (remedy === 'try_again' && ++tries < TRIES) await this.#pause(backoffMs(tries));
        else if (remedy !== 'wait') return { kind: 'failed', why };
        else if (Date.now() > giveUpMs) throw invalid(`${why}. Run the command again when it is ready`);
        else this.#holdAll(retryAfterMs((error as APIError).headers) ?? backoffMs(++waits), why);
        if (stop.aborted) return { kind: 'stopped', why };
      }
    }
  }

  async #send(messages: ChatCompletionMessageParam[], hasSchema: boolean): Promise<Reply> {
    const { model, answer, judgeOptions } = this.#question;
    const json_schema = { name: 'verdict', strict: true, schema: verdictSchema(answer) };
    const completion = await this.#client.chat.completions.create({
      ...(hasSchema && { response_format: { type: 'json_schema', json_schema } }),
      ...judgeOptions,
      model,
      messages,
    });
    const choice = completion?.choices?.[0];
    // Some gateways report an error with the status 200.
    if (!choice) throw new APIError(400, undefined, `200, with no choices: ${JSON.stringify(completion)}`, undefined);
    this.#hasAnswered = true;
    const { content, refusal } = choice.message ?? {};
    const text = textOf(content) || textOf(refusal);
    const estimate = (all: string): number => Math.ceil(all.length / CHARS_PER_TOKEN);
    const { prompt_tokens, completion_tokens } = completion.usage ?? {};
    this.tokens.input += Number(prompt_tokens) || estimate(messages.map(({ content }) => textOf(content)).join(''));
    this.tokens.output += Number(completion_tokens) || estimate(text);
    return { kind: 'text', text: this.#withoutKey(text), isCutOff: choice.finish_reason === 'length' };
  }

  #holdAll(waitMs: number, why: string): void {
    this.#resumeMs = Math.max(this.#resumeMs, Date.now() + Math.min(waitMs, MAX_RETRY_AFTER_MS));
    if (Date.now() - this.#warnedMs < MAX_PAUSE_MS) return;
    this.#warnedMs = Date.now();
    this.#settings.warn(`${why}. Waiting for it.`);
  }

  /** A little longer, so that the requests do not all come back at once. */
  async #pause(ms: number): Promise<void> {
    await sleep(ms * (1 + Math.random() / 4), undefined, { signal: this.#settings.stop }).catch(() => {});
  }

  #withoutKey(text: string): string {
    const { key = '' } = this.#settings;
    return key.length < MIN_SECRET_CHARS ? text : text.replaceAll(key, '(the key)');
  }
}

const backoffMs = (nth: number): number => Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (nth - 1));

const textOf = (content: unknown): string =>
  Array.isArray(content)
    ? content.map((part) => textOf(part?.text)).join('')
    : typeof content === 'string'
      ? content
      : '';

function refusalOf(error: unknown): Refusal {
  let root = Object(error);
  while (root.cause instanceof Error) root = root.cause;
  const status = error instanceof APIError ? error.status : undefined;
  const code = String(root.code ?? '');
  return { status, code, message: messageOf(root) || code };
}
