import { resolve } from 'node:path';
import { Dump, type DumpOptions, type Finding } from './dump.ts';
import { Folders } from './folders.ts';
import { type Entry, hasStepFiles, newMemo } from './format.ts';
import { detectFormat, FORMATS, type FormatName } from './formats/index.ts';
import { Holdings } from './holdings.ts';
import { isObject } from './json.ts';
import { startOf } from './path.ts';
import type { Report } from './report.ts';
import { givenWeights } from './reward.ts';
import { readRows } from './rows.ts';
import { isZip, type Source, unpackedSources } from './sources.ts';
import { doubtAboutFile } from './unknown.ts';

type Found = Finding & { kind: 'records' };

export interface Reading {
  /** One that has read the file's earlier rows. */
  readonly dump?: Dump;
  readonly entries?: AsyncIterable<Entry>;
  /** Only a look at what the file holds: nothing is counted, and no fault is reported. */
  readonly isSurvey?: boolean;
  /** From a survey of the file. What is not current there is left out. */
  readonly holdings?: Holdings;
  onUnfinished?(what: string): void;
  /** In a survey: a row could not be read. */
  onProblem?(): void;
}

/** Reads the files of one import, and tells the report what it finds. */
export class Importer {
  readonly #options: DumpOptions;
  readonly #report: Report;
  readonly #isLive: boolean;
  readonly #perImport = newMemo();
  #perPass = newMemo();
  readonly #folders = new Folders();

  constructor(options: DumpOptions, report: Report, isLive: boolean) {
    this.#options = options;
    this.#report = report;
    this.#isLive = isLive;
  }

  /** The files may have changed since they were last read. */
  startPass(): void {
    this.#perPass = newMemo();
  }

  /** Whether one folder has all of a step. With a flag, it is the user who says what belongs together. */
  #isWholeStep(format: FormatName): boolean {
    const { dataset, step } = this.#options;
    return hasStepFiles(FORMATS[format]) && dataset === undefined && step === undefined;
  }

  async passOver({ name, path, bytes }: Source): Promise<void> {
    const doubt = path && bytes ? await doubtAboutFile(path).catch(() => undefined) : undefined;
    if (doubt) this.#report.fail(`${name}: ${doubt}`);
    else if (!this.#isLive) this.#report.skip(name, 'not a dump');
  }

  /**
   * A look ahead, so that what a later file disproves is not stored first. Wrong weights may fit the first steps of a
   * run, where one reward does not vary yet. And a second folder may have the same steps.
   */
  async survey(sources: readonly Source[]): Promise<void> {
    // An archive is surveyed when it is unpacked.
    for (const source of sources.filter(({ name, bytes }) => bytes && !/\.(zip|eval)$/i.test(name))) {
      const format = this.#options.format ?? (await formatOfFirstRow(source));
      if (!format) continue;
      const isGuessed = 'settle' in FORMATS[format] && !givenWeights(this.#options);
      if (!isGuessed && !this.#isWholeStep(format)) continue;
      let isFirst = true;
      for await (const found of this.parts(source, { isSurvey: true })) {
        if (isFirst && this.#isWholeStep(found.format)) this.#folders.survey(source.name, found);
        if (!isGuessed) break;
        isFirst = false;
      }
    }
  }

  /** What each file holds. For an empty store, only the files that may have several attempts in them are read. */
  async holdingsOf(sources: readonly Source[], isInUse: boolean): Promise<Map<Source, Holdings>> {
    const all = new Map<Source, Holdings>();
    for (const source of sources.filter(({ file }) => file)) {
      const mayResume = startOf(source.file?.name ?? '') >= 0 || isZip(source.name);
      const format = mayResume ? undefined : (this.#options.format ?? (await formatOfFirstRow(source)));
      if (format === 'jsonl' || !(isInUse || mayResume || format === 'ms-swift')) continue;
      const holdings = new Holdings();
      const onProblem = (): unknown => Object.assign(holdings, { isWhole: false });
      for await (const part of this.parts(source, { isSurvey: true, onProblem })) holdings.add(part);
      all.set(source, holdings);
    }
    return all;
  }

  async *parts(source: Source, reading: Reading = {}): AsyncGenerator<Found> {
    const {
      dump = new Dump(),
      entries = readRows(source, () => {}),
      isSurvey,
      holdings,
      onUnfinished,
      onProblem,
    } = reading;
    const { name, isInFolder = false } = source;
    const report = this.#report;
    const around = {
      ...this.#options,
      path: source.path && resolve(source.path),
      file: source.file,
      isLive: this.#isLive && !source.isUnpacked,
      perImport: this.#perImport,
      perPass: this.#perPass,
      note: (message: string) => (isSurvey ? undefined : report.note(message)),
    };
    let isEmpty = true;
    for await (const found of dump.read(entries, around, isInFolder)) {
      isEmpty = false;
      if (found.kind === 'unfinished') onUnfinished?.(found.problem);
      else if (found.kind === 'archive') yield* this.#unpacked(source, found.folder, reading);
      else if (isSurvey) {
        if (found.kind !== 'records') onProblem?.();
        else if (!this.#folders.refusal(name, found)) yield found;
      } else if (found.kind === 'problem') report.fail(`${name}${found.place}: ${found.problem}`);
      else if (found.kind === 'foreign' && !isInFolder) report.fail(`${name}: ${found.problem}`);
      else if (found.kind === 'foreign') report.skip(name, 'not a dump');
      else if (this.#isAlone(found, name) && holdings?.isCurrent(found) !== false) {
        report.count(name, found.format, found);
        yield found;
      }
    }
    if (isEmpty && !this.#isLive) report.skip(name, 'empty');
  }

  async *#unpacked(archive: Source, folder: string, { isSurvey, holdings, onProblem }: Reading): AsyncGenerator<Found> {
    const refuse = ({ name }: Source): void =>
      this.#report.fail(`${name}: an archive within an archive; unpack it first`);
    if (archive.isUnpacked) return refuse(archive);
    const { sources: all, others } = await unpackedSources(archive, folder);
    for (const inner of all.filter(({ name }) => isZip(name))) refuse(inner);
    const sources = all.filter(({ name }) => !isZip(name));
    for (const other of others) await this.passOver(other);
    if (!isSurvey || onProblem) await this.survey(sources);
    for (const source of sources) yield* this.parts(source, { isSurvey, holdings, onProblem });
  }

  #isAlone(found: Found, name: string): boolean {
    if (!this.#isWholeStep(found.format) || this.#report.has(found.id)) return true;
    const objection = this.#folders.objection(name, found);
    if (objection) this.#report.fail(objection);
    return !objection;
  }
}

async function formatOfFirstRow(source: Source): Promise<FormatName | undefined> {
  for await (const entry of readRows(source, () => {}))
    if ('row' in entry) return isObject(entry.row.value) ? detectFormat(entry.row.value) : undefined;
  return undefined;
}
