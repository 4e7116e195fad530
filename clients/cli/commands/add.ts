import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { hasCode, invalid, messageOf } from '../../../lib/base/errors.ts';
import { parseEitherBatch } from '../../../lib/record/json/batch.ts';
import { recordJson } from '../../../lib/record/json/output.ts';
import { type Outgoing, prepareJson } from '../../typescript/outgoing.ts';
import { answer, connectTo, defineCommand, program } from '../command.ts';
import { unpack } from '../import/bytes.ts';
import { counted } from '../terminal.ts';

const description = 'add records from JSON or NDJSON; one bad record refuses them all';
defineCommand('add <store> [file]', description, ['add run-1 records.jsonl --flush', 'add run-1 < records.json'])
  .option('--flush', 'make them visible at once')
  .action(async (name: string, file: string | undefined, { flush = false }: { flush?: boolean }) => {
    if (file === undefined && process.stdin.isTTY) program.error('error: give a file, or pipe records in');
    const records = await readRecords(file ?? '-');
    const store = await connectTo(name);
    const { ids, write_tokens } = await store.addPrepared(records, { flush });
    const result = { ids, count: records.length, visible: flush, write_tokens };
    await answer(
      result,
      `Added ${counted(records.length, 'record')}, ${flush ? 'now visible' : 'visible after the next flush'}.`,
    );
  });

async function readRecords(file: string): Promise<Outgoing[]> {
  try {
    const { chunks } = await unpack(file === '-' ? process.stdin : createReadStream(file));
    const records = parseEitherBatch(await buffer(chunks));
    if (records.length === 0) throw new Error('holds no record');
    return records.map((record, index) => prepareJson(recordJson(record), index));
  } catch (error) {
    const hint = hasCode(error, 'TOO_LARGE', 'EISDIR') ? '. For folders and large files, use import' : '';
    throw invalid(`${file === '-' ? 'standard input' : file}: ${messageOf(error)}${hint}`);
  }
}
