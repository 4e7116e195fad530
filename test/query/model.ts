// What every read should answer, worked out from an array of all records in position order.
// It shares no code with the product, and is as slow and as plain as it can be.

import { isTurn, isVerdict } from '../support/rollout-model.ts';

export interface Row {
  readonly id: string;
  readonly rollout_id: string;
  readonly problem_id: string;
  readonly position: number;
  readonly sequence_order: number;
  readonly step?: number;
  readonly dataset?: string;
  readonly reward?: number;
  readonly num_output_tokens?: number;
  readonly metrics?: Record<string, number | null>;
  /** No field: the last position of its add. The first release did not record it. */
  readonly addEnd?: number;
  /** No field: whether a version shows it, or would but for an erasure. */
  isShownAt(version: number, evenIfErased?: boolean): boolean;
  /** No field: the version at which it was erased. */
  erasedAt?: number;
  readonly [field: string]: unknown;
}

export type Filters = Record<string, unknown>;

export interface Query {
  readonly filters?: Filters;
  readonly where?: Filters;
  readonly order?: string;
  readonly skip_flat?: boolean;
  readonly shard?: string;
  readonly columns?: readonly string[];
  readonly from?: number;
  readonly offset?: number;
  readonly limit?: number;
  readonly as_of?: number;
  readonly size?: number;
  readonly incomplete?: boolean;
  readonly by?: string;
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isNumber = (value: unknown): value is number | bigint => typeof value === 'number' || typeof value === 'bigint';

/** Negative, zero or positive, and NaN for two values that have no order. Times are text of one fixed width. */
function compare(a: unknown, b: unknown): number {
  if (typeof a === 'string' && typeof b === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b);
  if (!isNumber(a) || !isNumber(b) || Number.isNaN(a) || Number.isNaN(b)) return Number.NaN;
  return a < b ? -1 : Number(a > b);
}

const equal = (a: unknown, b: unknown): boolean => compare(a, b) === 0 || (Number.isNaN(a) && Number.isNaN(b));

const OPERATORS: Record<string, (value: unknown, operand: unknown) => boolean> = {
  eq: equal,
  ne: (value, operand) => !equal(value, operand),
  lt: (value, operand) => compare(value, operand) < 0,
  lte: (value, operand) => compare(value, operand) <= 0,
  gt: (value, operand) => compare(value, operand) > 0,
  gte: (value, operand) => compare(value, operand) >= 0,
  in: (value, operand) =>
    (operand as unknown[]).some((one) => (one === null ? (value ?? null) === null : equal(value, one))),
  is_null: (value, operand) => (value === undefined || value === null) === operand,
  contains: (value, operand) => typeof value === 'string' && value.includes(operand as string),
  matches: (value, operand) => typeof value === 'string' && new RegExp(operand as string, 'u').test(value),
};

const member = (value: unknown, key: string): unknown =>
  isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;

export function fieldOf(row: Record<string, unknown>, name: string): unknown {
  if (name.startsWith('metrics.')) return member(row.metrics, name.slice('metrics.'.length)) ?? undefined;
  if (!name.startsWith('metadata.')) return row[name];
  const key = name.slice('metadata.'.length);
  const literal = member(row.metadata, key);
  return literal === undefined ? key.split('.').reduce(member, row.metadata) : literal;
}

const TEXTS = ['problem_text', 'model_input_string', 'rationale', 'content', 'model_output_string', 'exclude_reason'];
const asNumber = (text: unknown) => (/^-?\d+(\.\d+)?([eE][+-]?\d+)?$/.test(String(text)) ? Number(text) : undefined);

function matches(row: Record<string, unknown>, filters: Filters = {}): boolean {
  return Object.entries(filters).every(([name, filter]) => {
    const tests = isObject(filter) ? filter : filter === null ? { is_null: true } : { eq: filter };
    return Object.entries(tests).every(([operator, operand]) => {
      const holds = (value: unknown) => OPERATORS[operator]?.(value, operand);
      if (name === 'text' || name === 'notes')
        return isTurn(row) === (name === 'text') && TEXTS.some((field) => holds(row[field]));
      const isNumeric = name === 'policy_version' && [operand].flat().some(isNumber);
      return holds(isNumeric ? asNumber(row[name]) : fieldOf(row, name));
    });
  });
}

function project({ addEnd: _, isShownAt: __, erasedAt: ___, ...row }: Row, { columns }: Query): object {
  const kept = columns && ['id', 'position', ...columns];
  return Object.fromEntries(Object.entries(row).filter(([name]) => !kept || kept.includes(name)));
}

function page<Item>(items: Item[], positionOf: (item: Item) => number, version: number, query: Query) {
  const { from = 0, offset = 0, limit = Number.POSITIVE_INFINITY } = query;
  const rest = items.filter((item) => positionOf(item) >= from).sort((a, b) => positionOf(a) - positionOf(b));
  const has_more = rest.length > offset + limit;
  const last = rest[offset + limit - 1];
  const next = has_more ? (last ? positionOf(last) + 1 : from) : version;
  return { items: rest.slice(offset, offset + limit), next, has_more, version };
}

function partition<Item>(items: readonly Item[], keyOf: (item: Item) => unknown): [Item, ...Item[]][] {
  const parts = new Map<unknown, [Item, ...Item[]]>();
  for (const item of items) parts.set(keyOf(item), [...(parts.get(keyOf(item)) ?? []), item] as [Item, ...Item[]]);
  return [...parts.values()];
}

type Rollout = [first: Row, ...rest: Row[]];

const FROM_FIRST = [
  'rollout_id',
  'position',
  'step',
  'dataset',
  'problem_id',
  'group_id',
  'policy_version',
  'created_at',
];
const FROM_LAST = ['reward', 'advantage', 'stop_reason', 'done', 'include_in_training', 'exclude_reason'];
const isMasked = (row: Row) => isTurn(row) && row.reward === undefined && row.include_in_training === false;
const sets = (row: Row, name: string) =>
  row[name] !== undefined && !(name === 'problem_id' && row[name] === row.rollout_id);

/** The rules, with every sequence spelled out. */
export function countSequences(records) {
  const [ends, extended, inPieces] = [new Map(), new Set(), new Set()];
  let last: string | undefined;
  for (const { id, parent_id, input_tokens: input = [], output_tokens: output = [] } of records) {
    if (input.length + output.length === 0) continue;
    const isWhole = !parent_id && input.length > 0 && output.length > 0;
    const prefixes = [...ends].filter(([, tokens]) => tokens.every((token, at) => token === input[at]));
    const joins = isWhole && prefixes.length === 0 && inPieces.has(last) && !extended.has(last);
    const longest = prefixes.sort((a, b) => a[1].length - b[1].length).at(-1)?.[0];
    const before = parent_id ?? (isWhole && !joins ? longest : last);
    ends.set(id, [...(isWhole && !joins ? [] : (ends.get(before) ?? [])), ...input, ...output]);
    if (joins || (output.length === 0 && (!before || inPieces.has(before)))) inPieces.add(id);
    extended.add(before);
    last = id;
  }
  return [...ends.keys()].filter((id) => !extended.has(id)).length;
}

function rowOf(rollout: readonly Row[]): Row {
  const ordered = rollout.toSorted((a, b) => a.sequence_order - b.sequence_order || a.position - b.position);
  const metrics = [...new Map(ordered.flatMap((row) => Object.entries(row.metrics ?? {})))].filter(
    ([, one]) => one !== null,
  );
  const tokens = rollout.flatMap((row) => (row.role === 'grader' ? [] : (row.num_output_tokens ?? [])));
  const versions = rollout.map((row) => asNumber(row.policy_version)).filter(Number.isSafeInteger) as number[];
  const lastOf = (name: string) => {
    const setting = ordered.filter((row) => row[name] !== undefined && !(/clude/.test(name) && isMasked(row)));
    const speaks = (row: Row) => name !== 'include_in_training' || !isTurn(row) || row.reward !== undefined;
    return (setting.findLast(speaks) ?? setting.at(-1))?.[name];
  };
  const entries = [
    ...FROM_FIRST.map((name) => [name, (rollout.find((row) => sets(row, name)) ?? rollout[0])?.[name]]),
    ...FROM_LAST.map((name) => [name, lastOf(name)]),
    ['grader_id', ordered.findLast((row) => row.reward !== undefined)?.grader_id],
    ['metrics', metrics.length ? Object.fromEntries(metrics) : undefined],
    ['num_records', rollout.length],
    ['num_sequences', countSequences(ordered.filter((row) => row.role !== 'grader')) || undefined],
    ['num_output_tokens', tokens.length ? tokens.reduce((a, b) => a + b) : undefined],
    ['oldest_policy_version', versions.length ? Math.min(...versions) : undefined],
  ];
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function isPicked(rollout: readonly Row[], { any, ...where }: Filters = {}): boolean {
  const row = { ...rowOf(rollout), metadata: (rollout.find((one) => !isVerdict(one)) ?? rollout[0])?.metadata };
  return matches(row, where) && rollout.some((record) => matches(record, any as Filters));
}

const visible = (rows: readonly Row[], { as_of = rows.length }: Query): Row[] =>
  rows.filter((row) => row.isShownAt(as_of));

const rolloutsOf = (rows: readonly Row[], query: Query): Rollout[] =>
  partition(visible(rows, query), (row) => row.rollout_id);

const pickedOf = (rows: readonly Row[], query: Query): Row[] =>
  rolloutsOf(rows, query)
    .filter((rollout) => isPicked(rollout, query.where) && isPicked(rollout, query.filters))
    .map(rowOf);

const groupName = (row: Row) => JSON.stringify(row.group_id ?? [row.step, row.dataset, row.problem_id]);
const groupKey = ({ step = null, dataset = null, problem_id, group_id = null }: Record<string, unknown>) => ({
  step,
  dataset,
  problem_id,
  group_id,
});

/** Whatever has no finite value comes last, and ties stay as they are. */
function ranked<Item>(items: Item[], numberOf: (item: Item) => unknown, version: number, query: Query) {
  const { order, offset = 0, limit = Number.POSITIVE_INFINITY } = query;
  const has = (item: Item) => order !== undefined && Number.isFinite(numberOf(item));
  const sign = order?.startsWith('-') ? -1 : 1;
  const sorted = items.filter(has).sort((a, b) => sign * compare(numberOf(a), numberOf(b)));
  const shown = [...sorted, ...items.filter((item) => !has(item))].slice(offset, offset + limit);
  return { items: shown, next: offset + shown.length, has_more: items.length > offset + limit, version };
}

export function rollouts(rows: readonly Row[], query: Query) {
  const [picked, version, { order, columns }] = [pickedOf(rows, query), query.as_of ?? rows.length, query];
  const { items, ...cursor } = order
    ? ranked(picked, (row) => fieldOf(row, order.replace(/^-/, '')), version, query)
    : page(picked, (row) => row.position, version, query);
  const chosen = (row: Row) =>
    Object.fromEntries(['rollout_id', 'position', ...(columns ?? [])].map((name) => [name, fieldOf(row, name)]));
  return { rollouts: columns ? items.map(chosen) : items, ...cursor };
}

const inTrajectoryOrder = (rows: readonly Row[]): Row[] =>
  [...rows].sort((a, b) => a.sequence_order - b.sequence_order || a.position - b.position);

export function list(rows: readonly Row[], query: Query) {
  const version = query.as_of ?? rows.length;
  const picked = new Set(pickedOf(rows, { ...query, filters: {} }).map((row) => row.rollout_id));
  const found = visible(rows, query).filter((row) => picked.has(row.rollout_id) && matches(row, query.filters));
  const { items, ...cursor } = page(found, (row) => row.position, version, query);
  return { records: items.map((row) => project(row, query)), ...cursor };
}

export function get(rows: readonly Row[], id: string, query: Query) {
  const found = visible(rows, query).find((row) => row.id === id);
  return { record: found ? project(found, query) : null };
}

export function trajectory(rows: readonly Row[], rolloutId: string, query: Query) {
  const found = visible(rows, query).filter((row) => row.rollout_id === rolloutId);
  return { records: inTrajectoryOrder(found).map((row) => project(row, query)) };
}

/** The first of its records after which it has begun, has a reward and its group's key, and is not under way. */
function readyRecord(rollout: Rollout): Row | undefined {
  const hasKey = (soFar: Row[]) =>
    (rowOf(rollout).group_id === undefined ? ['step', 'dataset', 'problem_id'] : ['group_id']).every(
      (name) => soFar.some((row) => sets(row, name)) === rollout.some((row) => sets(row, name)),
    );
  return rollout.find((_, nth) => {
    const soFar = rollout.slice(0, nth + 1);
    const { reward, done } = rowOf(soFar);
    return reward !== undefined && done !== false && !soFar.every(isVerdict) && hasKey(soFar);
  });
}

export function groups(rows: readonly Row[], query: Query) {
  const { size, incomplete, shard, where, filters, as_of } = query;
  const everyRow = rows.filter((row) => row.isShownAt(as_of ?? rows.length, true));
  // The id of a rollout that was erased by position is free for another.
  const everyRollout = partition(everyRow, (row) => `${row.erasedAt} ${row.rollout_id}`).filter(([first]) => {
    if (first.erasedAt === undefined) return true;
    // An erased rollout leaves only the place that it had in the end.
    const end = rows.findLastIndex((_, at) => first.isShownAt(at + 1, true)) + 1;
    const whole = rows.filter((row) => row.rollout_id === first.rollout_id && row.isShownAt(end, true));
    return end === 0 || readyRecord(whole as Rollout)?.position < (as_of ?? rows.length);
  });
  const takesExcluded = 'include_in_training' in { ...where, ...filters };
  const isWanted = (rollout: Row[]) =>
    (takesExcluded || rowOf(rollout).include_in_training !== false) &&
    (incomplete || rowOf(rollout).done !== false) &&
    isPicked(rollout, where) &&
    isPicked(rollout, filters);
  const wanted = partition(everyRollout, (rollout) => groupName(rowOf(rollout))).flatMap((all) => {
    const countAt = (at: number) =>
      all.filter((one) => readyRecord(one)?.position <= at && !(one[0].erasedAt <= at)).length;
    const readies = all.flatMap((one) => readyRecord(one) ?? []).sort((a, b) => a.position - b.position);
    const last = readies.find(({ position }) => countAt(position) >= size);
    const members = all.filter(
      (one) => one[0].erasedAt === undefined && readyRecord(one)?.position <= last?.position !== Boolean(incomplete),
    );
    const byFirstValues = shard && !shard.endsWith('/1') && as_of === undefined && !incomplete;
    const choosing = members.map((one) =>
      one.filter((row) => !byFirstValues || row.position <= (last.addEnd ?? last.position)),
    );
    const rewards = choosing.filter(isWanted).map((one) => rowOf(one).reward);
    const finite = rewards.filter(Number.isFinite);
    if (rewards.length === 0 || (query.skip_flat && finite.every((reward) => reward === finite[0]))) return [];
    const group = {
      ...groupKey(rowOf(members[0])),
      completed_at: incomplete ? null : last.position,
      ...(incomplete && last && { surplus: true }),
      rollouts: members.filter(isWanted).map((rollout) => ({
        rollout_id: rollout[0].rollout_id,
        reward: rowOf(rollout).done === false ? null : (rowOf(rollout).reward ?? null),
        metrics: rowOf(rollout).metrics ?? {},
        records: inTrajectoryOrder(rollout).map((row) => project(row, query)),
      })),
    };
    return { group, position: (incomplete ? members[0][0] : last).position };
  });
  const { items, ...cursor } = page(wanted, ({ position }) => position, query.as_of ?? rows.length, query);
  const found = items.map(({ group }) => group);
  if (!query.shard) return { groups: found, ...cursor };
  const [rank, world = 1] = query.shard.split('/').map(Number);
  if (items.length !== query.limit) return { groups: [], ...cursor, is_full: false, next: query.from ?? 0 };
  return {
    groups: found.filter((_, nth) => nth % world === rank),
    ...cursor,
    is_full: true,
    next: (items.at(-1)?.position ?? 0) + 1,
  };
}

const mean = (values: readonly number[]): number | null =>
  values.length ? values.reduce((sum, value) => sum + value, 0) / values.length : null;

function compareKeys(a: unknown[], b: unknown[]): number {
  const rank = (part: unknown) => (part === null ? 2 : asNumber(part) === undefined ? 1 : 0);
  const orders = a.map(
    (part, at) => rank(part) - rank(b[at]) || compare(asNumber(part), asNumber(b[at])) || compare(part, b[at]),
  );
  return orders.find(Boolean) ?? 0;
}

const spelled = (part: unknown) =>
  typeof part === 'number' ? (Number.isFinite(part) ? part + 0 : String(part)) : part;

export function stats(rows: readonly Row[], query: Query) {
  const by = (query.by ?? 'step').split(',');
  const isByGroup = query.by === 'group';
  const partsOf = (row: Row) =>
    isByGroup ? Object.values(groupKey(row)) : by.map((name) => spelled(fieldOf(row, name) ?? null));
  const counted = pickedOf(rows, query)
    .filter((row) => row.done !== false)
    .filter((row) => query.from === undefined || (row.step ?? query.from) >= query.from);
  const table = partition(counted, (row) => (isByGroup ? groupName(row) : JSON.stringify(partsOf(row))))
    .filter((all) => isByGroup || all.some((row) => row.reward !== undefined || row.metrics))
    .sort(([a], [b]) => compareKeys(partsOf(a), partsOf(b)))
    .map((all) => {
      const rollouts = all.filter((row) => row.reward !== undefined);
      const finite = rollouts.map((row) => row.reward as number).filter(Number.isFinite);
      const center = mean(finite);
      const variance = mean(finite.map((reward) => (reward - (center ?? 0)) ** 2));
      const rewards = partition(rollouts, groupName).map((group) => group.map((row) => row.reward as number));
      const metrics = partition(
        all.flatMap((row) => Object.entries(row.metrics ?? {})),
        ([name]) => name,
      ).map((entries) => {
        const values = entries.map(([, value]) => value as number).filter(Number.isFinite);
        return [entries[0][0], { mean: mean(values), count: values.length }];
      });
      const reasons = partition(
        rollouts.flatMap((row) => row.stop_reason ?? []),
        (reason) => reason,
      );
      return {
        key: isByGroup ? groupKey(all[0]) : by.length > 1 ? partsOf(all[0]) : partsOf(all[0])[0],
        rollouts: rollouts.length,
        unrewarded: all.length - rollouts.length,
        reward: {
          mean: center,
          std: variance === null ? null : Math.sqrt(variance),
          min: finite.length ? Math.min(...finite) : null,
          max: finite.length ? Math.max(...finite) : null,
        },
        output_tokens_mean: mean(rollouts.flatMap((row) => row.num_output_tokens ?? [])),
        sequences_mean: mean(rollouts.flatMap((row) => row.num_sequences ?? [])),
        groups: rewards.length,
        flat_groups: rewards.filter(
          (each) => each.length > 1 && each.every((one) => Number.isFinite(one) && one === each[0]),
        ).length,
        non_finite: rollouts.length - finite.length,
        best_reward_mean: mean(
          rewards.map((each) => Math.max(...each.filter(Number.isFinite))).filter(Number.isFinite),
        ),
        metrics: Object.fromEntries(metrics),
        stop_reasons: Object.fromEntries(reasons.map((each) => [each[0], each.length])),
      };
    });
  const { items, ...cursor } = ranked(table, (row) => row.reward.mean, query.as_of ?? rows.length, query);
  return { rows: items, ...cursor };
}
