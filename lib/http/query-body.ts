// A read whose parameters would not fit a URL takes them as a JSON body.

import * as z from 'zod/mini';
import { naming } from '../record/bad-value.ts';
import { JsonScanner } from '../record/json/scanner.ts';
import { readJsonText } from '../record/json/values.ts';
import { described } from '../shapes/described.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { readBody } from './body.ts';
import { type Parameter, parseQuery } from './parameters.ts';
import { type Route, STORE } from './route.ts';

const SCHEMAS = { string: z.string(), integer: z.int(), number: z.number(), boolean: z.boolean() };
const IN_BODY = { object: z.record(z.string(), z.unknown()), array: z.array(z.string()) };

/** The twin of `GET S/<list>`: `POST S/query/<list>`. */
export function byPost({ query: shape = {}, ...route }: Route<TableRuntime>): Route<TableRuntime> {
  return {
    ...route,
    method: 'POST',
    path: route.path.replace(STORE, `${STORE}/query`),
    summary: `${route.summary}, with the parameters in the body`,
    body: { json: z.object(Object.fromEntries(Object.entries(shape).map(([name, one]) => [name, schemaOf(one)]))) },
    handle: async (call) =>
      route.handle({ ...call, query: parseQuery(shape, parametersIn(await readBody(call.request))) }),
  };
}

function schemaOf({ type, inBody, isRequired, description }: Parameter<unknown>): z.ZodMiniType {
  const schema = z.union([SCHEMAS[type], ...(inBody ? [IN_BODY[inBody]] : [])]);
  return described(isRequired ? schema : z.optional(schema), description);
}

/** Each value as a URL would spell it. Null is a parameter left out. */
function parametersIn(body: Uint8Array): [string, string][] {
  const scanner = new JsonScanner(body);
  const pairs: [string, string][] = [];
  scanner.takeByteOrderMark();
  if (scanner.atEnd()) return pairs;
  naming('body', () => {
    scanner.require('object', 'a JSON object of parameters');
    scanner.object((name) => {
      if (scanner.takeNull()) return;
      if (scanner.nextType() === 'text') return void pairs.push([name, scanner.text()]);
      // As it was sent: written anew, a bare NaN would become text.
      const start = scanner.at;
      readJsonText(scanner);
      pairs.push([name, scanner.bytes.toString('utf8', start, scanner.at)]);
    });
    scanner.finish();
  });
  return pairs;
}
