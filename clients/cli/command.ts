import { createRequire } from 'node:module';
import { createInterface } from 'node:readline/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { hasCode, invalid, messageOf } from '../../lib/base/errors.ts';
import { RolloutClient } from '../typescript/client.ts';
import { describeConflict } from '../typescript/conflict.ts';
import type { StoreClient } from '../typescript/store-client.ts';
import type { ClientOptions } from '../typescript/transport.ts';
import { jsonLine, print } from './terminal.ts';

// What every command is built from.

/** Each file of commands adds its own to this as it loads. They inherit these settings. */
export const program = new Command('rollout-store')
  .description('Store and read the rollouts of reinforcement-learning runs.')
  .version(createRequire(import.meta.url)('rollout-store/package.json').version)
  .option('--url <url>', 'the service (default: ROLLOUT_URL, or http://127.0.0.1:3000)')
  .option('--json', 'print JSON, for scripts')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('(add --help for examples)')
  .exitOverride();

/** Examples are whole command lines without the program's name. */
export function defineCommand(usage: string, description: string, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  rollout-store ${example}`).join('\n');
  return program.command(usage).description(description).addHelpText('after', `\nExamples:\n${lines}`);
}

export const clientWith = (given: ClientOptions): RolloutClient =>
  new RolloutClient({ url: program.opts().url, ...given });

/** A person should hear at once that nothing listens. Once the service has answered, requests get every retry. */
export async function connect(): Promise<RolloutClient> {
  await clientWith({ retries: 3, timeoutMs: 30_000 })
    .transport.json({ path: '/health' })
    .catch((error) => {
      if (!hasCode(error.cause?.cause, 'ECONNREFUSED', 'ENOTFOUND') && hasCode(error, 'OVERLOADED')) return;
      throw error;
    });
  return clientWith({ onConflict: (conflict) => console.error(`Warning: ${describeConflict(conflict)}`) });
}

export const connectTo = async (name: string): Promise<StoreClient> => (await connect()).store(name);

export const wantsJson = (): boolean => program.opts().json ?? false;

/** Prints the value for `--json`, and otherwise the text. A text that is costly to make comes as a function. */
export function answer(value: unknown, text: string | (() => string)): Promise<void> {
  return print(wantsJson() ? jsonLine(value) : typeof text === 'string' ? text : text());
}

/** The same for a page of a list. `next` is the option that gives the following one. */
export async function answerPage(page: { has_more: boolean }, next: string, text: () => string): Promise<void> {
  await answer(page, text);
  if (page.has_more && !wantsJson()) console.error(`There are more; go on with ${next}.`);
}

/** Flushes until every acknowledged record is visible. */
export async function flushFully(store: StoreClient): Promise<{ version: number; sealed_rows: number }> {
  for (let sealed_rows = 0; ; ) {
    const result = await store.flush();
    sealed_rows += result.sealed_rows;
    if (result.complete) return { ...result, sealed_rows };
  }
}

/** A parser for an option, from one whose errors are all about its text. */
export function argumentParser<T>(parse: (text: string, earlier?: T) => T): (text: string, earlier?: T) => T {
  return (text, earlier) => {
    try {
      return parse(text, earlier);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 0 or more.');
}

/** A step may be negative: slime's evaluation before training is step -1. */
export function stepNumber(text: string): number {
  if (/^-?\d+$/.test(text) && Math.abs(Number(text)) < 2 ** 31) return Number(text);
  throw new InvalidArgumentError('Give a whole number below 2,147,483,648.');
}

/** Not split at spaces, which a name may hold. */
export function commaList(text: string): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.includes('')) throw new InvalidArgumentError('Give names with commas between them.');
  return names;
}

/** Keeps an option's value under the API's name for it, so that a command's options are a query as they stand. */
export const storedAs = (name: string, option: Option): Option => Object.assign(option, { attributeName: () => name });

export const asOfOption = (): Option =>
  storedAs('as_of', new Option('--as-of <version>', 'read this version of the store').argParser(wholeNumber));

export type Asking = { readonly yes?: boolean };

export const yesOption = (): Option => new Option('-y, --yes', 'do not ask first');

/** Unless --yes was given, asks the question on the terminal, and throws unless the answer is yes. */
export async function confirm({ yes }: Asking, question: () => Promise<string> | string): Promise<void> {
  if (yes) return;
  const text = await question();
  if (!process.stdin.isTTY) program.error(`${text}\nerror: there is no terminal to ask on; pass --yes`);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => prompt.once('close', () => resolve('')));
  const reply = await Promise.race([prompt.question(`${text} [y/N] `).catch(() => ''), closed]);
  prompt.close();
  if (!/^y(es)?$/i.test(reply.trim())) throw invalid('Nothing was changed.');
}
