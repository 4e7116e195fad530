import { statSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { Option } from 'commander';
import { invalid } from '../../../lib/base/errors.ts';
import type { Where } from '../../../lib/shapes/reads.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { answer, asOfOption, connect, defineCommand, program } from '../command.ts';
import { filtersAsWhereOption, whereOption } from '../filter-options.ts';
import { Progress } from '../progress.ts';
import { Scratch } from '../scratch.ts';
import { counted } from '../terminal.ts';

// Each is loaded only when it runs: Lance and the Parquet writer would slow every other command's start.
const FORMATS = {
  jsonl: () => import('../export/jsonl.ts'),
  chat: () => import('../export/chat.ts'),
  parquet: () => import('../export/parquet.ts'),
  lance: () => import('../export/lance.ts'),
};

type Format = keyof typeof FORMATS;

interface ExportOptions {
  readonly format?: Format;
  readonly out?: string;
  readonly rollouts?: boolean;
  readonly where?: Where;
  readonly as_of?: number;
}

const EXAMPLES = [
  'export run-1 > run-1.jsonl',
  `export run-1 --where 'step>=10' --out late.parquet`,
  'export run-1 --rollouts --out rollouts.parquet',
  `export run-1 --format chat --where 'reward>=1' --out good.jsonl.gz`,
];

const formats = Object.keys(FORMATS);
defineCommand('export <store>', 'write whole rollouts out, payloads included', EXAMPLES)
  .addOption(whereOption())
  .addOption(filtersAsWhereOption())
  .addOption(new Option('--format <format>', 'by default, what --out ends in, or jsonl').choices(formats))
  .option('-o, --out <path>', 'a file, or for lance a new folder (default: standard output)')
  .option('--rollouts', 'write one row for each rollout instead, as jsonl or parquet')
  .addOption(asOfOption())
  .action(async (name: string, options: ExportOptions) => {
    const out = options.out === '-' ? undefined : options.out;
    const format = options.format ?? (/\.(parquet|lance)\/?$/.exec(out ?? '')?.[1] as Format | undefined) ?? 'jsonl';
    if (!options.format && /\.(csv|tsv|xlsx|arrow|feather)(\.gz)?$/i.test(out ?? ''))
      program.error(`error: export writes ${formats.join(', ')}, and ${out} is none of them`);
    if (!out && (format === 'parquet' || format === 'lance')) program.error(`error: ${format} needs --out`);
    if (options.rollouts && (format === 'chat' || format === 'lance'))
      program.error(`error: --rollouts writes jsonl or parquet, and not ${format}`);

    const client = await connect();
    const store = client.store(name);
    const version = options.as_of ?? (await wholeVersion(store));
    const progress = new Progress();
    const noun = format === 'chat' ? 'conversation' : options.rollouts ? 'rollout' : 'record';
    let count = 0;
    const advance = (position: number, written: number): void => {
      count += written;
      if (out || !process.stdout.isTTY) progress.update(position / version, counted(count, noun));
    };
    const source = { store, version, where: options.where, isRollouts: options.rollouts, advance };
    const { write } = await FORMATS[format]();
    const writing = out ? inOneStep(out, format === 'lance', (path) => write(source, path)) : write(source, '-');
    await writing.finally(() => progress.clear());
    if (out)
      await answer({ out, format, count, version }, `Wrote ${counted(count, noun)} of version ${version} to ${out}.`);
  });

/** A version with every acknowledged write, so that no grade or exclusion is missed for want of a flush. */
async function wholeVersion(store: StoreClient): Promise<number> {
  return (await store.list({ consistent: true, columns: ['id'], limit: 1 })).version;
}

/** Writes beside `out` and renames, so that a failure leaves no half of an export and harms no earlier one. */
async function inOneStep(out: string, isFolder: boolean, writeTo: (path: string) => Promise<void>): Promise<void> {
  const path = resolve(out);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing && (isFolder || !existing.isFile()))
    throw invalid(`--out: ${out} exists and cannot be replaced; remove it, or choose another path`);
  if (!statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory())
    throw invalid(`--out: there is no folder ${dirname(path)}; create it first`);
  const scratch = new Scratch(`${path}.partial-`);
  try {
    const partial = join(scratch.folder, isFolder ? 'records.lance' : basename(path));
    await writeTo(partial);
    await rename(partial, path);
  } finally {
    scratch.remove();
  }
}
