import { hasCode, messageOf } from '../../lib/base/errors.ts';
import type { ObjectStore } from '../../lib/storage/object-store.ts';
import { sharedSealer } from '../../lib/store/run/shared-sealer.ts';
import { createRuntime, type TableRuntime } from '../../lib/store/state/runtime.ts';
import type { Sealer } from '../../lib/store/write/add.ts';
import { faultyObjects } from './faulty-objects.ts';
import { Lifeline } from './lifeline.ts';
import { MemoryTables } from './memory-tables.ts';
import type { Model } from './model.ts';
import type { World } from './world.ts';

/** One server or function instance: the production runtime, with its own caches and its own clock. */
export interface Process {
  readonly lifeline: Lifeline;
  readonly runtime: TableRuntime;
  /** The same process, on the bucket that copies go to. */
  backup(): TableRuntime;
  readonly sealer: Sealer;
}

export function startProcess(world: World, model: Model, name: string): Process {
  const { random, timeline } = world;
  const lifeline = new Lifeline(timeline, name);
  const skewMs = world.isDraining ? 0 : random.between(-world.maxSkewMs, world.maxSkewMs);
  if (skewMs !== 0) world.reach('clock_skew', `${name} ${skewMs}`);
  const runtimeOn = (objects: ObjectStore): TableRuntime => ({
    ...createRuntime({
      objects,
      settings: { gcGraceSecs: world.graceMs / 1000, mergeAfterGenerations: world.mergeAfterGenerations },
      clock: { nowMs: () => timeline.nowMs + skewMs, sleep: (ms) => lifeline.sleep(ms) },
      randomId: () => random.id(),
      report: (event, { error }) => {
        world.reach(event, name);
        if (event === 'file_damaged') timeline.fail(new Error('a file that nothing has harmed was called damaged'));
        if (event === 'job_failed' && !isTransient(error) && !isOfDamage(world, error)) timeline.fail(error);
      },
      bounds: world.bounds,
    }),
    tables: new MemoryTables(objects, world.rowsAt),
  });
  const runtime = runtimeOn(faultyObjects(world, lifeline, world.bucket, () => model.checkBucket()));
  const backup = (): TableRuntime => runtimeOn(faultyObjects(world, lifeline, world.backup, () => model.checkBackup()));
  return { lifeline, runtime, backup, sealer: sharedSealer(runtime) };
}

/** Whether faults and rivals can explain an error. They never explain a 500, not even as the cause of a 503. */
export function isTransient(error: unknown): boolean {
  return hasCode(error, 'OVERLOADED') && !hasCode((error as Error).cause, 'INTERNAL');
}

/** Whether an error names a table that the run has damaged. In the drain, even that must stop no job. */
export function isOfDamage({ damaged, isDraining }: World, error: unknown): boolean {
  return !isDraining && [...damaged].some((path) => messageOf(error).includes(path));
}
