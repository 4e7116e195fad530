// Finds one member of stored JSON without building the rest, which may be millions of values.

import { outlineOf } from './outline.ts';
import { JsonScanner } from './scanner.ts';

/**
 * A scanner that stands before the value of `key`, if there is one. A key is taken as it stands if the object has it,
 * and otherwise as a path: `env.name`. Of two members with one name, the later holds.
 */
export function findMember(json: string, key: string): JsonScanner | undefined {
  const scanner = new JsonScanner(Buffer.from(json));
  const start = startOf(scanner, key);
  if (start === undefined) return undefined;
  scanner.at = start;
  return scanner;
}

function startOf(scanner: JsonScanner, key: string): number | undefined {
  if (scanner.nextType() !== 'object') return void skipJson(scanner);
  const dot = key.indexOf('.');
  const head = dot < 0 ? undefined : key.slice(0, dot);
  let [own, nested]: (number | undefined)[] = [];
  scanner.object((name) => {
    if (name === key) own = scanner.at;
    if (name === head) nested = startOf(scanner, key.slice(dot + 1));
    else skipJson(scanner);
  });
  return own ?? nested;
}

function skipJson(scanner: JsonScanner): void {
  scanner.at = outlineOf(scanner.bytes, scanner.at).end;
}
