import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { recordJson } from '../../../lib/record/json/output.ts';
import { jsonLine } from '../terminal.ts';
import { recordRuns, rolloutRuns, type Source } from './source.ts';

export const write = (source: Source, path: string): Promise<void> => writeLines(linesOf(source), path);

/** A record is spelled as by the API, with its payload as base64. `import` reads it back unchanged. */
async function* linesOf(source: Source): AsyncGenerator<string> {
  if (source.isRollouts) for await (const run of rolloutRuns(source)) yield* run.map((row) => `${jsonLine(row)}\n`);
  else for await (const run of recordRuns(source)) for (const row of run) yield `${recordJson(row)}\n`;
}

/** The path `-` is standard output. */
export function writeLines(lines: AsyncIterable<string>, path: string): Promise<void> {
  if (path === '-') return pipeline(lines, process.stdout, { end: false });
  const file = createWriteStream(path);
  return path.endsWith('.gz') ? pipeline(lines, createGzip(), file) : pipeline(lines, file);
}
