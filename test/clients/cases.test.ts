// Runs the cases of test/cases, whose README has their form.

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { FencedError, RolloutClient, RolloutStoreError, UnsentRecordsError } from '../../clients/typescript/index.ts';
import { StoreClient } from '../../clients/typescript/store-client.ts';
import { BackgroundWriter } from '../../clients/typescript/writer.ts';
import { RolloutStore } from '../../lib/index.ts';
import { folderBackend } from '../support/backends.ts';
import { range } from '../support/records.ts';
import { serve } from '../support/serve.ts';
import { all } from './connected.ts';
import { useOwnSpool } from './own-spool.ts';

useOwnSpool();

type Named = Record<string, unknown>;
type Reply = null | 'drop' | { status?: number; headers?: Record<string, string>; json?: unknown };

interface Step {
  on?: string;
  call: string;
  args?: unknown[];
  options?: Named;
  save?: string;
  expect?: Named;
  error?: { class?: keyof typeof ERRORS; message?: string };
  warnings?: string[];
  replies?: Reply[];
  requests?: Named[];
}

interface Case {
  title: string;
  not_for_library?: string;
  steps: Step[];
}

const ERRORS = { RolloutStoreError, UnsentRecordsError, FencedError };
const TOKEN = 'test-admin-token-0123456789abcdef';
const FOLDER = join(import.meta.dirname, '../cases');
const read = (file: string) => JSON.parse(readFileSync(join(FOLDER, file), 'utf8'));
const METHODS = read('methods.json');
const CASES: Case[] = readdirSync(FOLDER)
  .filter((file) => file.endsWith('.json') && file !== 'methods.json')
  .flatMap(read);

const camel = (name: string) => name.replace(/_(\w)/g, (_, letter) => letter.toUpperCase());
const nameOf = (call: string): string => METHODS.typescript_names[call] ?? camel(call);
const mapValues = (value: object, change: (item: unknown) => unknown) =>
  Object.fromEntries(Object.entries(value).map(([key, item]) => [key, change(item)]));

function at(value: unknown, [key, ...rest]: string[]): unknown {
  if (!key) return value ?? null;
  return key === '*' ? (value as unknown[]).map((item) => at(item, rest)) : at((value as Named)[key], rest);
}

function decode(value: unknown, saved: Named, n?: number): unknown {
  if (typeof value === 'string' && n !== undefined) {
    const text = value.replace(/\{n([/%]?)(\d*)\}/g, (_, by, k) => `${by === '%' ? n % k : Math.floor(n / (k || 1))}`);
    return /^\{n[^{]*\}$/.test(value) ? Number(text) : text;
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => decode(item, saved, n));
  const { $ref, $each, item, $float, $int, $bytes, $noise } = value as Named;
  if ($ref) return at(saved, String($ref).split('.'));
  if (Array.isArray($each)) return range($each[1] - $each[0]).map((nth) => decode(item, saved, $each[0] + nth));
  if ($float) return Number($float);
  if ($int) return BigInt(String($int));
  if ($bytes !== undefined) return Buffer.from(String($bytes), 'base64');
  if ($noise) return createHash('shake128', { outputLength: Number($noise) }).digest();
  return mapValues(value, (member) => decode(member, saved, n));
}

/** Python's arguments as TypeScript takes them. */
function argumentsOf(call: string, args: unknown[], given: Named): unknown[] {
  const camelKeys = (options: Named) => Object.fromEntries(Object.entries(options).map(([k, v]) => [camel(k), v]));
  const { from_, wait_secs, shard, ...rest } = given;
  const query = { ...rest, from: from_, wait: wait_secs, shard: (shard as number[] | undefined)?.join('/') };
  if (call === 'groups' || call === 'list_groups') return [{ size: args[0], ...query }];
  if (call === 'stats') return [{ by: args[0], ...query }];
  if (/^(list_)?(records|rollouts)$|^get$|^trajectory$/.test(call)) return [...args, query];
  if (call === 'create_token') return [{ access: args[0], stores: args[1], ...given }];
  if (call === 'annotate') {
    const { flush, note, ...fields } = given;
    return [...args, { ...fields, content: note }, { flush }];
  }
  if (call !== 'rewind' && call !== 'erase') return [...args, camelKeys(given)];
  const isOption = ([name]: [string, unknown]) => /^(dry_run|if_)/.test(name);
  const [entries, pick] = [Object.entries(given), Object.fromEntries];
  return [pick(entries.filter((entry) => !isOption(entry))), camelKeys(pick(entries.filter(isOption)))];
}

/** Answers the requests since, and lets `replies` stand in for the service. */
function interpose(): (replies: Reply[]) => Named[] {
  const real = globalThis.fetch;
  let [replies, requests]: [Reply[], Named[]] = [[], []];
  const spy = vi.spyOn(globalThis, 'fetch').mockImplementation(async (url, init) => {
    const { pathname, searchParams } = new URL(String(url));
    const route = `${init?.method} ${pathname.replace('/api/v1/rollouts/run', '')}`;
    requests.push({ route, ...Object.fromEntries(searchParams) });
    const reply = replies.shift();
    if (!reply) return real(url, init);
    if (reply === 'drop') return real(url, init).then(() => Promise.reject(new Error('The reply was lost')));
    const response = new Response(reply.json === undefined ? null : JSON.stringify(reply.json), reply);
    return Object.defineProperty(response, 'url', { value: String(url) });
  });
  onTestFinished(() => spy.mockRestore());
  return (next) => {
    [replies, requests] = [next, []];
    return requests;
  };
}

async function run({ steps }: Case, connect: (options: Named) => Promise<Named>, isLibrary = false): Promise<void> {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const begin = interpose();
  const saved: Named = { store: 'run' };
  const actors: Record<string, Named> = {};
  for (const [index, written] of steps.entries()) {
    const step = decode(written, saved) as Step;
    const { on = 'main', call, args = [], options = {} } = step;
    const [name = '', part = 'store'] = on.split('.');
    const where = `step ${index}: ${on}.${call}`;
    const requests = begin(step.replies ?? []);
    const perform = async (): Promise<unknown> => {
      if (call === 'connect' || !(saved[on] ?? actors[name]))
        actors[name] = await connect(call === 'connect' ? options : {});
      const target = (saved[on] ?? actors[name]?.[part]) as Record<string, (...args: unknown[]) => unknown>;
      if (call === 'connect' || call === 'attempt') return target[call];
      const result = await Reflect.apply(
        target[nameOf(call)] as () => unknown,
        target,
        argumentsOf(call, args, options),
      );
      return Symbol.asyncIterator in Object(result) ? all(result) : result;
    };
    if (step.error) {
      const { class: kind, message = '', ...fields } = step.error;
      const error = await perform().then(
        () => expect.fail(`${where} did not fail`),
        (thrown) => thrown,
      );
      expect(error, where).toBeInstanceOf(ERRORS[kind ?? 'RolloutStoreError']);
      expect(error.message, where).toMatch(new RegExp(message));
      for (const [field, value] of Object.entries(fields)) expect(error[camel(field)], where).toEqual(value);
    } else {
      const result = await perform();
      if (step.save) saved[step.save] = result;
      for (const [path, value] of Object.entries(step.expect ?? {})) {
        const found = at(result, path.split('.'));
        if (Buffer.isBuffer(value)) expect(value.equals(found as Buffer), where).toBe(true);
        else expect(found, `${where}, at "${path}"`).toEqual(value);
      }
    }
    if (step.requests && !isLibrary) {
      const said = (sent: Named, nth: number) =>
        Object.keys(step.requests?.[nth] ?? {}).map((key) => sent[key] ?? null);
      expect(requests.map(said), where).toEqual(step.requests.map(Object.values));
    }
    if (saved[on] instanceof BackgroundWriter && call === 'add') continue;
    const warnings = warn.mock.calls.splice(0).map(([message]) => message);
    expect(warnings, where).toEqual((step.warnings ?? []).map((pattern) => expect.stringMatching(pattern)));
  }
}

describe('the client', () => {
  test.for(CASES)('$title', async (one) => {
    const { url } = await serve(folderBackend.newEnv({ ROLLOUT_ADMIN_TOKEN: TOKEN }));
    await new RolloutClient({ url, token: TOKEN }).createStore('run');
    await run(one, async (options) => {
      const client = new RolloutClient({ url, token: TOKEN, ...options });
      return { client, store: client.store('run') };
    });
  });
});

describe('the library', () => {
  const needsService = ({ on, call, replies }: Step) => call === 'connect' || on?.endsWith('.client') || replies;
  test.for(CASES.filter((one) => !one.not_for_library && !one.steps.some(needsService)))('$title', async (one) => {
    const env = folderBackend.newEnv();
    const open = async () => {
      const store = await RolloutStore.open({ name: 'run', env });
      onTestFinished(() => store.close());
      return { store };
    };
    await run(one, open, true);
    expect(globalThis.fetch).not.toHaveBeenCalled();
  });
});

test('every public method is in Python too, or has a reason not to be', () => {
  const own = ({ prototype }: { prototype: object }) =>
    Object.getOwnPropertyNames(prototype)
      .filter((name) => name !== 'constructor')
      .sort();
  const { shared, only_in_typescript_stores, only_in_the_library } = METHODS;
  expect(own(RolloutClient)).toEqual(shared.client.map(nameOf).sort());
  expect(own(StoreClient)).toEqual([...shared.store.map(nameOf), ...Object.keys(only_in_typescript_stores)].sort());
  expect(own(BackgroundWriter)).toEqual(shared.writer);
  expect(own(RolloutStore).filter((name) => !(name in StoreClient.prototype))).toEqual(
    Object.keys(only_in_the_library),
  );
});

test('every shared method is called in some case', () => {
  const called = new Set(CASES.flatMap(({ steps }) => steps.map(({ call }) => call)));
  expect((Object.values(METHODS.shared).flat() as string[]).filter((name) => !called.has(name))).toEqual([]);
});
