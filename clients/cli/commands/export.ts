import { createWriteStream, rmSync, statSync } from 'node:fs';
import { mkdtemp, rename } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { type Command, Option } from 'commander';
import { invalid } from '../../../lib/base/errors.ts';
import type { Where } from '../../../lib/shapes/reads.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { answer, asOfOption, connect, defineCommand } from '../command.ts';
import type { Source } from '../export/source.ts';
import { filtersAsWhereOption, whereOption } from '../filter-options.ts';
import { Progress } from '../progress.ts';
import { counted } from '../terminal.ts';

// Each is loaded only when it runs: Lance and the Parquet writer would slow every other command's start.
const LINE_FORMATS = {
  jsonl: async () => (await import('../export/jsonl.ts')).jsonlLines,
  chat: async () => (await import('../export/chat.ts')).chatLines,
};
const FILE_FORMATS = {
  parquet: async () => (await import('../export/parquet.ts')).writeParquet,
  lance: async () => (await import('../export/lance.ts')).writeLance,
};

/** With --rollouts. */
const rolloutRows = (): Promise<typeof import('../export/rollouts.ts')> => import('../export/rollouts.ts');

type Format = keyof typeof LINE_FORMATS | keyof typeof FILE_FORMATS;

interface ExportOptions {
  readonly format?: Format;
  readonly out?: string;
  readonly rollouts?: boolean;
  readonly where?: Where;
  readonly asOf?: number;
}

const EXAMPLES = [
  'export run-1 > run-1.jsonl',
  `export run-1 --where 'step>=10' --out late.parquet`,
  'export run-1 --rollouts --out rollouts.parquet',
  `export run-1 --format chat --where 'reward>=1' --out good.jsonl.gz`,
];

export function addExportCommand(program: Command): void {
  const formats = Object.keys({ ...LINE_FORMATS, ...FILE_FORMATS });
  defineCommand(program, 'export <store>', 'write whole rollouts out, payloads included', EXAMPLES)
    .addOption(whereOption())
    .addOption(filtersAsWhereOption())
    .addOption(new Option('--format <format>', 'by default, what --out ends in, or jsonl').choices(formats))
    .option('-o, --out <path>', 'a file, or for lance a new folder (default: standard output)')
    .option('--rollouts', 'write one row for each rollout instead, as jsonl or parquet')
    .addOption(asOfOption())
    .action(async (name: string, options: ExportOptions, command: Command) => {
      const out = options.out === '-' ? undefined : options.out;
      const format = options.format ?? (/\.(parquet|lance)\/?$/.exec(out ?? '')?.[1] as Format | undefined) ?? 'jsonl';
      if (!options.format && /\.(csv|tsv|xlsx|arrow|feather)(\.gz)?$/i.test(out ?? ''))
        command.error(`error: export writes ${formats.join(', ')}, and ${out} is none of them`);
      if (!out && format in FILE_FORMATS) command.error(`error: ${format} needs --out`);
      if (options.rollouts && (format === 'chat' || format === 'lance'))
        command.error(`error: --rollouts writes jsonl or parquet, and not ${format}`);

      const { client, transport } = await connect(command);
      const store = client.store(name);
      const version = options.asOf ?? (await wholeVersion(store));
      const [progress, noun] = [
        new Progress(),
        format === 'chat' ? 'conversation' : options.rollouts ? 'rollout' : 'record',
      ];
      let count = 0;
      const advance = (position: number, written: number): void => {
        count += written;
        if (out || !process.stdout.isTTY) progress.update(position / version, counted(count, noun));
      };
      await write({ transport, store, version, where: options.where, advance }, { ...options, format, out }).finally(
        () => progress.clear(),
      );
      if (out)
        await answer(
          command,
          { out, format, count, version },
          () => `Wrote ${counted(count, noun)} of version ${version} to ${out}.`,
        );
    });
}

/** A version with every acknowledged write, so that no grade or exclusion is missed for want of a flush. */
async function wholeVersion(store: StoreClient): Promise<number> {
  return (await store.list({ consistent: true, columns: ['id'], limit: 1 })).version;
}

async function write(source: Source, { format, out, rollouts }: ExportOptions & { format: Format }): Promise<void> {
  if (format === 'parquet' || format === 'lance') {
    const writeFile = rollouts ? (await rolloutRows()).writeRolloutParquet : await FILE_FORMATS[format]();
    return inOneStep(out as string, format === 'lance', (path) => writeFile(source, path));
  }
  const lines = (rollouts ? (await rolloutRows()).rolloutLines : await LINE_FORMATS[format]())(source);
  if (!out) return pipeline(lines, process.stdout, { end: false });
  const writeTo = (path: string): Promise<void> =>
    out.endsWith('.gz')
      ? pipeline(lines, createGzip(), createWriteStream(path))
      : pipeline(lines, createWriteStream(path));
  return inOneStep(out, false, writeTo);
}

/** Writes beside `out` and renames, so that a failure leaves no half of an export and harms no earlier one. */
async function inOneStep(out: string, isFolder: boolean, writeTo: (path: string) => Promise<void>): Promise<void> {
  const path = resolve(out);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing && (isFolder || !existing.isFile()))
    throw invalid(`--out: ${out} exists and cannot be replaced; remove it, or choose another path`);
  if (!statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory())
    throw invalid(`--out: there is no folder ${dirname(path)}; create it first`);
  const scratch = await mkdtemp(`${path}.partial-`);
  const remove = (): void => rmSync(scratch, { recursive: true, force: true });
  const onSignal = (signal: NodeJS.Signals): void => {
    remove();
    process.kill(process.pid, signal);
  };
  process.once('SIGINT', onSignal).once('SIGTERM', onSignal);
  try {
    const partial = join(scratch, isFolder ? 'records.lance' : 'records');
    await writeTo(partial);
    await rename(partial, path);
  } finally {
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal);
    remove();
  }
}
