import { hasCode, messageOf, quote, RolloutStoreError } from '../base/errors.ts';
import { rangeOf, sum } from '../base/lists.ts';
import { includes, type Span, subtract } from '../base/spans.ts';
import { checksumOf } from '../format/checksum.ts';
import { decodeFileSums, FILE_SUMS } from '../format/file-sums.ts';
import { manifestKey, nameOf } from '../format/keys.ts';
import { endOf, type Manifest, type TableEntry } from '../format/manifest.ts';
import { decodeRows } from '../record/arrow/decode.ts';
import { type RowWith, STORED_COLUMNS } from '../record/fields.ts';
import { listAll } from '../storage/object-store.ts';
import { findDamage } from '../store/tables/check.ts';
import { checksumIdHashes, hashIds, idHashesKey } from '../store/tables/id-hashes.ts';
import { readSpans, slicesOf, spanOfSlice } from '../store/tables/slices.ts';
import type { Findings } from './findings.ts';

const MAX_DOUBLED_IDS = 100;

/** Reads every byte of every table that the manifest names. */
export async function verifyTables(findings: Findings, manifest: Manifest, hidden: readonly Span[]): Promise<void> {
  const readable: TableEntry[] = [];
  const hashes = new BigUint64Array(sum(manifest.tables, (table) => table.rows));
  let [expected, hashed] = [0, 0];
  for (const table of manifest.tables) {
    const mayHaveGaps = manifest.readerFeatures?.includes('hidden-positions');
    if (table.first < expected || (table.first > expected && !mayHaveGaps)) {
      const message = `${table.path} starts at position ${table.first}, and should start at ${expected}`;
      findings.add(table.first > expected ? 'missing' : 'doubled', manifestKey(nameOf(manifest.storeId)), message);
    }
    expected = endOf(table);
    if (table.damage) {
      findings.add('damaged', table.path, `${table.damage}; ${holdings(table)}`);
      continue;
    }
    try {
      // Lance is not given files that are known to be bad: it can take them for a request to allocate anything.
      if (!(await verifyFiles(findings, table))) continue;
      hashes.set(await verifyRows(findings, table, hidden), hashed);
      hashed += table.rows;
      readable.push(table);
    } catch (error) {
      if (hasCode(error, 'OVERLOADED')) throw error;
      const damage = await findDamage(findings.store.objects, table.path);
      if (!damage) {
        const message = `A table's files pass their checksums, and yet verify could not read it: ${messageOf(error)}`;
        throw new RolloutStoreError('INTERNAL', message, { cause: error });
      }
      findings.add('damaged', table.path, `${damage.reason}; ${holdings(table)}`);
    }
  }
  await findDoubled(findings, readable, hidden, hashes.subarray(0, hashed).sort());
}

const holdings = (table: TableEntry): string =>
  `the table holds positions ${table.first} to ${endOf(table) - 1}; run repair`;

async function verifyFiles(findings: Findings, table: TableEntry): Promise<boolean> {
  const { objects } = findings.store;
  const holds = holdings(table);
  const list = await objects.get(`${table.path}/${FILE_SUMS}`);
  if (!list) {
    findings.add('missing', `${table.path}/${FILE_SUMS}`, holds);
    return false;
  }
  const before = findings.problems.length;
  const sums = decodeFileSums(list);
  for (const { key } of await listAll(objects, `${table.path}/`)) {
    const file = key.slice(table.path.length + 1);
    if (Object.hasOwn(sums, file) || file === FILE_SUMS || key === idHashesKey(table.path)) continue;
    findings.add('damaged', key, `${FILE_SUMS} does not list it, so one of the two was changed; ${holds}`);
  }
  for (const [file, checksum] of Object.entries(sums)) {
    const key = `${table.path}/${file}`;
    const body = await objects.get(key);
    if (!body) findings.add('missing', key, holds);
    else if (checksumOf(body) !== checksum) findings.add('damaged', key, `its checksum does not match; ${holds}`);
  }
  return findings.problems.length === before;
}

/** Answers the sorted hashes of the ids that are really there. */
async function verifyRows(findings: Findings, table: TableEntry, hidden: readonly Span[]): Promise<BigUint64Array> {
  const hashes = new BigUint64Array(table.rows);
  const steps: number[] = [];
  let hiddenRows = 0;
  for (const slice of slicesOf(table)) {
    const rows = decodeRows<RowWith<'id' | 'position'>>(
      await readSpans(findings.store, table, STORED_COLUMNS, [spanOfSlice(slice)]),
    );
    hiddenRows += rows.filter(({ position }) => includes(hidden, position)).length;
    findings.needBlobsOf(rows);
    steps.push(...(rangeOf(rows.map(({ step }) => step)) ?? []));
    hashes.set(hashIds(rows.map(({ id }) => id)), slice.offset);
  }
  if (hiddenRows !== (table.hiddenRows ?? 0))
    findings.add(
      'damaged',
      table.path,
      `has ${hiddenRows} hidden record(s), and the manifest counts ${table.hiddenRows ?? 0}`,
    );
  if (String(rangeOf(steps)) !== String(table.steps)) {
    findings.add(
      'damaged',
      table.path,
      `the manifest gives its steps as ${table.steps}, and they are ${rangeOf(steps)}`,
    );
  }
  hashes.sort();
  if (checksumIdHashes(hashes) !== table.idHashesCrc32)
    findings.add('damaged', table.path, 'its ids are not those that were sealed');
  const key = idHashesKey(table.path);
  const body = await findings.store.objects.get(key);
  if (!body || !Buffer.from(hashes.buffer).equals(body)) {
    findings.add(body ? 'damaged' : 'missing', key, 'no record is harmed: seals rebuild it from the table');
  }
  return hashes;
}

/** A hidden record has given up its id. */
async function findDoubled(
  findings: Findings,
  tables: readonly TableEntry[],
  hidden: readonly Span[],
  sorted: BigUint64Array,
): Promise<void> {
  const repeated = new Set(sorted.filter((hash, index) => hash === sorted[index - 1]));
  if (repeated.size === 0) return;
  const seenAt = new Map<string, number>();
  let reported = 0;
  for (const slice of tables.flatMap(slicesOf)) {
    const batches = await readSpans(findings.store, slice.table, ['id'], subtract([spanOfSlice(slice)], hidden));
    for (const { id, position } of decodeRows<RowWith<'id' | 'position'>>(batches)) {
      if (!repeated.has(hashIds([id])[0] as bigint)) continue;
      const earlier = seenAt.get(id);
      if (earlier === undefined) seenAt.set(id, position);
      else if (reported++ < MAX_DOUBLED_IDS)
        findings.add('doubled', slice.table.path, `the id ${quote(id)} is at positions ${earlier} and ${position}`);
    }
  }
}
