import { createInterface } from 'node:readline/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { hasCode, invalid, messageOf } from '../../lib/base/errors.ts';
import { RolloutClient } from '../typescript/client.ts';
import { describeConflict } from '../typescript/conflict.ts';
import type { StoreClient } from '../typescript/store-client.ts';
import { type ClientOptions, Transport } from '../typescript/transport.ts';
import { jsonLine, print } from './terminal.ts';

// What every command is built from.

export interface CommonOptions {
  readonly url?: string;
  readonly json?: boolean;
}

/** Examples are whole command lines without the program's name. */
export function defineCommand(
  program: Command,
  usage: string,
  description: string,
  examples: readonly string[],
): Command {
  const lines = examples.map((example) => `  rollout-store ${example}`).join('\n');
  return program.command(usage).description(description).addHelpText('after', `\nExamples:\n${lines}`);
}

export interface Connection {
  readonly client: RolloutClient;
  readonly transport: Transport;
}

/** A person should hear at once that nothing listens. Once the service has answered, requests get every retry. */
export async function connect(command: Command): Promise<Connection> {
  const options: ClientOptions = {
    url: command.optsWithGlobals<CommonOptions>().url,
    onConflict: (conflict) => console.error(`Warning: ${describeConflict(conflict)}`),
  };
  await new Transport({ ...options, retries: 3, timeoutMs: 30_000 }).json({ path: '/health' }).catch((error) => {
    if (!hasCode(error.cause?.cause, 'ECONNREFUSED', 'ENOTFOUND') && hasCode(error, 'OVERLOADED')) return;
    throw error;
  });
  return { client: new RolloutClient(options), transport: new Transport(options) };
}

export const wantsJson = (command: Command): boolean => command.optsWithGlobals<CommonOptions>().json ?? false;

/** Prints the value for `--json`, and otherwise the text. */
export function answer(command: Command, value: unknown, text: () => string): Promise<void> {
  return print(wantsJson(command) ? jsonLine(value) : text());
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

export const yesOption = (): Option => new Option('-y, --yes', 'do not ask first');

/** Unless --yes was given, asks the question on the terminal, and throws unless the answer is yes. */
export async function confirm(command: Command, question: () => Promise<string> | string): Promise<void> {
  if (command.opts().yes) return;
  const text = await question();
  if (!process.stdin.isTTY) command.error(`${text}\nerror: there is no terminal to ask on; pass --yes`);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => prompt.once('close', () => resolve('')));
  const reply = await Promise.race([prompt.question(`${text} [y/N] `).catch(() => ''), closed]);
  prompt.close();
  if (!/^y(es)?$/i.test(reply.trim())) throw invalid('Nothing was changed.');
}
