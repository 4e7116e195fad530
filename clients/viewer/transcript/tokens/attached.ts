// The numbers that a record's tokens have besides its own lists: lists that came later, and tensors. They are placed as
// Python's batch places them, in _read/alignment.py and _read/tensor_rows.py.

import { groupBy, sum } from '../../../../lib/base/lists.ts';
import { count } from '../../format.ts';
import type { RolloutRecord, StoreReader } from '../../store-reader.ts';
import { lineTo, type RolloutTrace, readSketch, readTrace, type Span, spanOf, type Turn } from '../trace.ts';
import { numbers, type Side, type Values } from './series.ts';
import { columnIn, isColumn, type Tensor, tensorsOf } from './tensors.ts';

const LISTS = ['input_logprobs', 'output_logprobs', 'ref_logprobs', 'advantages', 'loss_mask'] as const;

interface Source {
  readonly record: RolloutRecord;
  readonly name: string;
  readonly length: number;
  readonly list?: Values;
  readonly tensor?: Tensor;
}

/** A source, and the tokens that its values would be of if they all lay in the record's own sequence. */
type Placed = Source & Span & { readonly isOnlyOutput?: boolean };

/** The sources of one name that reach into a list of tokens. Later ones cover earlier ones. */
export interface Layers extends Span {
  readonly sources: readonly Placed[];
}

/** By name. `misfits` say which could not be placed. */
export type Attached = Record<Side, ReadonlyMap<string, Layers>> & { readonly misfits: readonly string[] };

const NONE: Attached = { input: new Map(), output: new Map(), misfits: [] };

export async function readAttached(reader: StoreReader, { id, rollout_id = '' }: RolloutRecord): Promise<Attached> {
  const filters = { rollout_id: { eq: rollout_id }, num_input_tokens: null, num_output_tokens: null };
  const [sketch, later] = await Promise.all([readSketch(reader, rollout_id), reader.list({ filters, columns: LISTS })]);
  const lists = new Map(later.records.map((record) => [record.id, record]));
  const sources = sketch.flatMap((record) => sourcesIn({ ...record, ...lists.get(record.id) }));
  const trace = sources.length > 0 ? await readTrace(reader, sketch) : undefined;
  const turn = trace?.turns.get(id);
  if (!trace || !turn) return NONE;

  const parents = new Map(sketch.map((record) => [record.id, record.parent_id]));
  const trained = new Set(lineTo(trace.tips[turn.sequence]));
  const [elsewhere, own, misfits]: [Placed[], Placed[], string[]] = [[], [], []];
  for (const source of sources) {
    const line = coveredBy(source.record, trace, parents);
    if (!line.includes(turn)) continue;
    const isOneSequence = line.every(({ before }, nth) => before === line[nth - 1]);
    const placed = (source.tensor ? placeTensor : placeList)(source, line, isOneSequence, turn);
    // Of a reply that sequences share, the first has the values that were trained on.
    if (placed) (trained.has(line.at(-1) as Turn) ? own : elsewhere).push(placed);
    else
      misfits.push(
        `${source.name}, of the record ${source.record.id}, is not offered: its ${count(source.length)} values are not ` +
          `one for each token${isOneSequence ? '' : ', or it needs a parent_id to name its sequence'}.`,
      );
  }
  const layersOf = (side: Side): Map<string, Layers> => {
    const { start, end } = spanOf(turn, side);
    const reaching = [...elsewhere, ...own].filter(
      (one) => Math.max(one.start, start) < Math.min(one.end, end) && (side === 'output' || !one.isOnlyOutput),
    );
    return new Map(
      [...groupBy(reaching, ({ name }) => name)].map(([name, sources]) => [name, { start, end, sources }]),
    );
  };
  return { input: layersOf('input'), output: layersOf('output'), misfits };
}

/** A value for each token. Only the payloads that show are fetched. */
export async function readValues(reader: StoreReader, { start, end, sources }: Layers): Promise<Values> {
  const values: Values[number][] = Array(end - start).fill(undefined);
  for (const { record, list = [], tensor, ...span } of sources.toReversed()) {
    const [from, until] = [Math.max(start, span.start), Math.min(end, span.end)];
    if (!values.slice(from - start, until - start).includes(undefined)) continue;
    const given = tensor ? columnIn(await reader.payload(record.id), tensor, record.id) : list;
    for (let at = from; at < until; at++)
      if (values[at - start] === undefined) values[at - start] = given[at - span.start];
  }
  return values;
}

const sourcesIn = (record: RolloutRecord): Source[] =>
  [
    ...LISTS.map((name) => ({
      record,
      name: `${name} (later)`,
      list: numbers(record[name]),
      length: record[name]?.length ?? 0,
    })),
    ...tensorsOf(record)
      .filter(isColumn)
      .map((tensor) => ({ record, name: tensor.name, tensor, length: tensor.shape[0] ?? 0 })),
  ].filter(({ length }) => length > 0);

/** The sequence that ends with the record, or with its parent. With neither, every turn of the rollout. */
function coveredBy(record: RolloutRecord, { turns }: RolloutTrace, parents: Map<string, string | undefined>): Turn[] {
  if (!turns.has(record.id) && record.parent_id === undefined) return [...turns.values()];
  // Parents may run in a circle.
  const seen = new Set<string>();
  for (let id: string | undefined = record.id; id !== undefined && !seen.has(id); id = parents.get(id)) {
    if (turns.has(id)) return lineTo(turns.get(id));
    seen.add(id);
  }
  return [];
}

const repliesOf = (line: readonly Turn[]): number => sum(line, ({ record }) => record.output_tokens?.length ?? 0);

/** From the end of the first prompt. */
function outputOf(line: readonly Turn[]): Span {
  const [first, last] = [line.find(({ record }) => record.output_tokens?.length), line.at(-1) as Turn];
  return { start: first ? spanOf(first, 'output').start : last.length, end: last.length };
}

/** It is of the first prompt, or else of all that follows it, with the environment's tokens or without. */
function placeList(source: Source, line: readonly Turn[], isOneSequence: boolean, turn: Turn): Placed | undefined {
  const { start, end } = outputOf(line);
  if (source.name.startsWith('input_logprobs'))
    return isOneSequence && source.length === start ? { ...source, start: 0, end: start } : undefined;
  if (isOneSequence && source.length === end - start) return { ...source, start, end };
  if (source.length !== repliesOf(line)) return undefined;
  const first = spanOf(turn, 'output').start - repliesOf(line.slice(0, line.indexOf(turn)));
  return { ...source, start: first, end: first + source.length, isOnlyOutput: true };
}

/** It follows the output, the whole sequence or its own record's tokens. The last token's row may be missing. */
function placeTensor(source: Source, line: readonly Turn[], isOneSequence: boolean): Placed | undefined {
  const last = line.at(-1) as Turn;
  const isOwn = last.record.id === source.record.id;
  const usual = isOwn ? [spanOf(last, 'output').start, 0, last.before?.length ?? 0] : [outputOf(line).start, 0];
  const starts = source.tensor?.start === undefined ? usual : [source.tensor.start];
  const start = [last.length, last.length - 1]
    .map((end) => end - source.length)
    .find((at) => at >= 0 && starts.includes(at));
  return isOneSequence && start !== undefined ? { ...source, start, end: start + source.length } : undefined;
}
