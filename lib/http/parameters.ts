// A route's parameters come as text: from the URL or, when they would not fit there, from a JSON body.

import * as z from 'zod/mini';
import { invalid, quote } from '../base/errors.ts';
import { naming } from '../record/bad-value.ts';
import { scanBody } from '../record/json/encoding.ts';
import { parseJson, readJsonText } from '../record/json/values.ts';
import { parseRequest } from '../shapes/request.ts';

/** An unknown parameter is refused: a misspelt `filters` would otherwise answer every record. */
export function parseQuery(
  query: z.ZodMiniObject | undefined,
  search: Iterable<[string, string]>,
): Record<string, unknown> {
  const shape = query?.shape ?? {};
  const values: Record<string, unknown> = {};
  for (const [name, text] of search) {
    if (!Object.hasOwn(shape, name))
      throw invalid(`Unknown parameter ${quote(name)}; this route takes ${Object.keys(shape).join(', ') || 'none'}`);
    if (name in values) throw invalid(`${name}: given twice; keep one`);
    values[name] = naming(name, () => spelledBy(text, shape[name]));
  }
  return query ? parseRequest(query, values) : values;
}

/** Text that spells no value of the shape's type stays text, for the shape to refuse. */
function spelledBy(text: string, shape: z.core.$ZodType | undefined): unknown {
  if (shape instanceof z.ZodMiniOptional) return spelledBy(text, shape.def.innerType);
  if (shape instanceof z.ZodMiniArray) {
    const names = text.startsWith('[') ? parseJson(text) : text.split(',').filter(Boolean);
    // An empty list is as good as none.
    return Object(names).length > 0 ? names : undefined;
  }
  if (shape instanceof z.ZodMiniNumber && /^-?\d+(\.\d+)?$/.test(text))
    return Math.min(Number(text), Number.MAX_SAFE_INTEGER);
  // A bare `?flush` is true, and so is Python's `True`.
  if (shape instanceof z.ZodMiniBoolean && /^(true|1|false|0|)$/i.test(text)) return !/^(false|0)$/i.test(text);
  return text;
}

/** Each value as a URL would spell it. Null is a parameter left out. */
export function parametersIn(body: Uint8Array): [string, string][] {
  const scanner = scanBody(body);
  const pairs: [string, string][] = [];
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
