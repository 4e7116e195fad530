import type { Environment } from '../../lib/base/settings.ts';
import { spanOf, visibleRowsOf } from '../../lib/format/manifest.ts';
import { planRepair, type TableRepair } from '../../lib/store/repair/plan.ts';
import { repairTable } from '../../lib/store/repair/repair.ts';
import type { TableRuntime, TableStore } from '../../lib/store/state/runtime.ts';
import { openStore } from '../../lib/store/state/snapshot.ts';
import { locateStore } from '../../lib/verify/locate.ts';
import { withStorage } from './storage.ts';

type RepairedTable = ReturnType<typeof outcomeOf>;

export interface RepairResult {
  readonly tables: readonly RepairedTable[];
  /** Records that were hidden because their ids had been stored again while a table was lost. */
  readonly doubled_rows: number;
}

export interface RepairOptions {
  /** The storage that has a copy of the store. */
  readonly from?: string;
  /** Is told what would be done, before anything is. It throws to refuse. */
  readonly approve?: (plan: string) => Promise<void>;
}

export async function repairStore(
  env: Environment,
  name: string,
  { from, approve }: RepairOptions = {},
): Promise<RepairResult> {
  // Before it is opened to write, which would make a folder of a typing error.
  await withStorage(env, undefined, 'read', (runtime) => locateStore(runtime, name));
  const repairFrom = (copy?: TableStore): Promise<RepairResult> =>
    withStorage(env, undefined, 'write', async (runtime) => {
      const [store] = await openStore(runtime, name);
      const repairs = await planRepair(store, copy);
      const tables = repairs.map((repair) => outcomeOf(runtime, repair));
      if (repairs.length > 0) await approve?.(tables.map((table) => describeTable(table, 'would be')).join('\n'));
      let doubled_rows = 0;
      for (const repair of repairs) doubled_rows += await repairTable(store, repair);
      return { tables, doubled_rows };
    });
  if (from === undefined) return repairFrom();
  return withStorage(env, from, 'read', async (runtime) => repairFrom((await locateStore(runtime, name))[0]));
}

export function describeRepair({ tables, doubled_rows }: RepairResult): string {
  if (tables.length === 0) return 'No table is damaged. Nothing was changed.';
  const lines = tables.map((table) => describeTable(table, 'were'));
  if (doubled_rows > 0)
    lines.push(`${doubled_rows} id(s) had been stored again meanwhile, and now have one record each.`);
  if (tables.some(({ lost_rows }) => lost_rows > 0))
    lines.push('The ids of the lost records are free: send them again.');
  return lines.join('\n');
}

const outcomeOf = ({ objects }: TableRuntime, { table, reason, lost, lostRows }: TableRepair) => ({
  uri: objects.uri(table.path),
  ...spanOf(table),
  reason,
  restored_rows: visibleRowsOf(table) - lostRows,
  lost_rows: lostRows,
  lost,
});

function describeTable({ uri, reason, restored_rows, lost_rows, lost }: RepairedTable, verb: string): string {
  const positions = lost.length > 0 ? `, at positions ${lost[0]?.from} to ${(lost.at(-1)?.until ?? 0) - 1}` : '';
  return `${uri}: ${reason}\n  ${restored_rows} record(s) ${verb} restored, and ${lost_rows} ${verb} given up for good${positions}.`;
}
