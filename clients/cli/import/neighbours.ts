import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf } from '../../../lib/base/errors.ts';
import { utf8Of } from './bytes.ts';
import { Unfinished } from './format.ts';
import { type Members, objectOf, parseRow } from './json.ts';
import { MAX_ROW_BYTES } from './limits.ts';

// The files beside a transcript, which may hold its reward or the rest of it.

/** As UTF-8. Undefined if there is no such file. */
function bytesBeside(path: string): Buffer | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile()) return undefined;
  if (found.size > MAX_ROW_BYTES) throw new Error(`${basename(path)}: too large to be read as one row`);
  const bytes = readFileSync(path);
  return utf8Of(bytes)(bytes);
}

export const textBeside = (path: string): string | undefined => bytesBeside(path)?.toString();

export function readBeside(path: string): Members | undefined {
  const bytes = bytesBeside(path);
  try {
    return bytes && objectOf(parseRow(bytes), 'the file');
  } catch (error) {
    throw new Unfinished(`${basename(path)}: ${messageOf(error)}`);
  }
}

/** For each ATIF file of a folder that continues another, that other. */
export function referrers(folder: string): Map<string, string> {
  const earlier = new Map<string, string>();
  for (const name of readdirSync(folder).filter((name) => name.endsWith('.json'))) {
    const path = join(folder, name);
    try {
      const ref = /"continued_trajectory_ref"\s*:\s*("(?:[^"\\]|\\.)+")/.exec(textBeside(path) ?? '')?.[1];
      if (ref) earlier.set(join(folder, JSON.parse(ref)), path);
    } catch {
      // That file gets its own message if it is imported.
    }
  }
  return earlier;
}
