// One column of one row group, read a page at a time. hyparquet's own readers decode a whole group, which a small file
// can make as large as it likes.

import type { AsyncBuffer, ColumnMetaData, DecodedArray, PageHeader, SchemaTree } from 'hyparquet';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel, isFlatColumn } from 'hyparquet/src/schema.js';
import { compressors } from 'hyparquet-compressors';
import { MIB } from '../../../lib/base/limits.ts';
import { checkRow } from './limits.ts';

/** Of the pages that are open at once: for each column a dictionary, and those in which the current row lies. */
const [MAX_OPEN_BYTES, MAX_OPEN_VALUES] = [512 * MIB, 50_000_000];
/** Statistics can make a header long. */
const HEADER_BYTES = [4096, MIB, 64 * MIB];
const READ_AHEAD_BYTES = 64 * 1024;
const NO_LEVELS = new Uint8Array();

interface Page {
  readonly data: DecodedArray;
  readonly definitionLevels: Uint8Array;
  readonly repetitionLevels: Uint8Array;
}

interface Size {
  bytes: number;
  values: number;
}

/** What the leaves of a group share. */
export interface Load {
  readonly open: Size;
  row: { values: number; parts: number };
}

export class Leaf {
  readonly path: string;
  readonly #file: AsyncBuffer;
  readonly #load: Load;
  readonly #decoder: Parameters<typeof readPage>[2];
  readonly #isFlat: boolean;
  readonly #maxDefinition: number;
  readonly #maxRepetition: number;
  /** How many objects lie between the column's outermost list and a value. */
  readonly #objects: number;
  readonly #end: number;
  #offset: number;
  #read = { start: 0, bytes: new ArrayBuffer(0) };
  #dictionary: DecodedArray | undefined;
  #page: Page = { data: [], definitionLevels: NO_LEVELS, repetitionLevels: NO_LEVELS };
  #size: Size = { bytes: 0, values: 0 };
  /** The pages before it that the current row took from. */
  #spent: Size = { bytes: 0, values: 0 };
  /** How far the page's entries are read, and its values, which leave out the nulls of a nested column. */
  #entry = 0;
  #value = 0;

  constructor(file: AsyncBuffer, column: ColumnMetaData, schemaPath: SchemaTree[], load: Load) {
    const { path_in_schema: pathInSchema, type, codec } = column;
    const { element } = schemaPath.at(-1) as SchemaTree;
    this.path = pathInSchema.join('.');
    this.#file = file;
    this.#load = load;
    this.#decoder = {
      pathInSchema,
      type,
      element,
      schemaPath,
      codec,
      parsers: DEFAULT_PARSERS,
      compressors,
      utf8: false,
    };
    this.#isFlat = isFlatColumn(schemaPath);
    this.#maxDefinition = getMaxDefinitionLevel(schemaPath);
    this.#maxRepetition = getMaxRepetitionLevel(schemaPath);
    // A list takes two nodes of the schema.
    const inList = schemaPath.length - schemaPath.findIndex((node) => node.element.repetition_type === 'REPEATED');
    this.#objects = this.#maxRepetition === 0 ? 0 : Math.max(0, inList - 2 * this.#maxRepetition);
    // This also keeps each level within a byte.
    checkRow({ depth: this.#maxDefinition / 2 + 1 });
    this.#offset = Number(column.dictionary_page_offset || column.data_page_offset);
    this.#end = this.#offset + Number(column.total_compressed_size);
  }

  /** The next row's entries, from each page that has some. */
  async nextRow(): Promise<Page[]> {
    const { open, row } = this.#load;
    open.bytes -= this.#spent.bytes;
    open.values -= this.#spent.values;
    this.#spent = { bytes: 0, values: 0 };
    const pieces: Page[] = [];
    for (;;) {
      if (this.#entry === this.#size.values) {
        if (pieces.length > 0 && (this.#maxRepetition === 0 || this.#offset >= this.#end - 1)) return pieces;
        await this.#turnPage(pieces.length > 0);
        continue;
      }
      const { data, definitionLevels, repetitionLevels } = this.#page;
      const [from, firstValue] = [this.#entry, this.#value];
      if (pieces.length > 0 && !repetitionLevels[from]) return pieces;
      do {
        if (this.#isFlat || !((definitionLevels[this.#entry] as number) < this.#maxDefinition)) this.#value++;
        row.parts += this.#maxRepetition - (repetitionLevels[this.#entry] ?? 0) + this.#objects;
      } while (repetitionLevels[++this.#entry]);
      row.values += this.#entry - from;
      checkRow(row);
      pieces.push({
        data: data.slice(firstValue, this.#value),
        definitionLevels: definitionLevels.subarray(from, this.#entry),
        repetitionLevels: repetitionLevels.subarray(from, this.#entry),
      });
    }
  }

  async #turnPage(isInRow: boolean): Promise<void> {
    const { open } = this.#load;
    const [held, sign] = isInRow ? [this.#spent, 1] : [open, -1];
    held.bytes += sign * this.#size.bytes;
    held.values += sign * this.#size.values;
    [this.#size, this.#entry, this.#value] = [{ bytes: 0, values: 0 }, 0, 0];

    const header = await this.#readHeader();
    const { compressed_page_size: packed, uncompressed_page_size: bytes } = header;
    const values = (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values;
    if (values === undefined || !(Math.min(values, bytes, packed) >= 0) || this.#offset + packed > this.#end)
      throw this.#damaged();
    open.bytes += bytes;
    open.values += values;
    if (open.bytes > MAX_OPEN_BYTES || open.values > MAX_OPEN_VALUES)
      throw new Error(
        `at the column ${this.path}, its pages come to over ${MAX_OPEN_BYTES / MIB} MiB or ${MAX_OPEN_VALUES} values; ` +
          'write it with smaller row groups, or shorter rows',
      );
    const view = await this.#bytesUpTo(this.#offset + packed);
    this.#offset += packed;
    const page = readPage({ view, offset: 0 }, header, this.#decoder, this.#dictionary, 0);
    const { data = [], definitionLevels = NO_LEVELS, repetitionLevels = NO_LEVELS } = page as Partial<Page>;
    if (header.type === 'DICTIONARY_PAGE') this.#dictionary = convert(data, this.#decoder);
    else
      [this.#page, this.#size] = [
        { data, definitionLevels, repetitionLevels },
        { bytes, values },
      ];
  }

  async #readHeader(): Promise<PageHeader> {
    if (this.#offset >= this.#end) throw this.#damaged();
    for (const length of HEADER_BYTES) {
      const end = Math.min(this.#offset + length, this.#end);
      const reader = { view: await this.#bytesUpTo(end), offset: 0 };
      try {
        const header = parquetHeader(reader);
        // The library takes the end of the bytes for the end of the header.
        if (reader.offset >= reader.view.byteLength && end < this.#end) continue;
        this.#offset += reader.offset;
        return header;
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
      }
    }
    throw this.#damaged();
  }

  async #bytesUpTo(end: number): Promise<DataView> {
    const start = this.#offset;
    if (end - start > READ_AHEAD_BYTES) return new DataView(await this.#file.slice(start, end));
    if (end > this.#read.start + this.#read.bytes.byteLength)
      this.#read = { start, bytes: await this.#file.slice(start, Math.min(start + READ_AHEAD_BYTES, this.#end)) };
    return new DataView(this.#read.bytes.slice(start - this.#read.start, end - this.#read.start));
  }

  #damaged(): Error {
    return new Error(`the column ${this.path} is damaged: its pages do not hold the rows that the file claims`);
  }
}
