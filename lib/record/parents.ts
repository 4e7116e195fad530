/**
 * The records in their order, but each after its parent, which may have come late. Those whose parents are missing or in
 * a circle are the orphans, and come last, each with what descends from it.
 */
export function parentsFirst<R extends { readonly id: string }>(
  records: readonly R[],
  parentOf: (record: R) => string | undefined,
): { ordered: R[]; orphans: R[] } {
  const [ordered, orphans, placed]: [R[], R[], Set<string>] = [[], [], new Set()];
  const waiting = new Map<string, R[]>();
  const place = (first: R): void => {
    for (let stack = [first], record = stack.pop(); record; record = stack.pop()) {
      if (placed.has(record.id)) continue;
      placed.add(record.id);
      ordered.push(record);
      for (const child of waiting.get(record.id)?.reverse() ?? []) stack.push(child);
    }
  };
  for (const record of records) {
    const parent = parentOf(record);
    if (parent === undefined || placed.has(parent)) place(record);
    else if (!waiting.get(parent)?.push(record)) waiting.set(parent, [record]);
  }
  const ids = new Set(ordered.length < records.length ? records.map(({ id }) => id) : []);
  const isLost = (record: R): boolean => !ids.has(parentOf(record) ?? record.id);
  for (const record of ids.size > 0 ? [...records.filter(isLost), ...records] : []) {
    if (!placed.has(record.id)) orphans.push(record);
    place(record);
  }
  return { ordered, orphans };
}
