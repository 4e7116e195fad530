import { hasCode } from '../../lib/base/errors.ts';
import type { Life } from './life.ts';
import type { Model } from './model.ts';
import { isOfDamage, isTransient, type Process } from './process.ts';
import type { World } from './world.ts';

/** One request or job, on one process. */
export interface Call extends Process {
  readonly world: World;
  readonly model: Model;
  readonly name: string;
  /** The store that had the name when the call began. */
  readonly life: Life | undefined;
}

export type Operation = (call: Call) => Promise<unknown>;

/** Starts an operation. It fails the run if one of its checks fails, or if it throws what nothing explains. */
export function begin(context: Omit<Call, 'life'>, operation: Operation): void {
  const { world, model, name, lifeline } = context;
  const life = model.live.get(name);
  world.timeline.note(`${lifeline.name} begins ${operation.name} on ${name}`);
  lifeline.open++;
  operation({ ...context, life })
    .catch((error) => {
      world.timeline.note(`${lifeline.name} fails ${operation.name}: ${error}`);
      const wasAlwaysThere = life !== undefined && model.live.get(name) === life;
      // An as_of may be past the version of the store that took the name.
      const isAboutDeletion = !wasAlwaysThere && hasCode(error, 'NOT_FOUND', 'INVALID_REQUEST');
      const isExplained =
        isAboutDeletion || hasCode(error, 'ALREADY_EXISTS', 'FENCED') || isTransient(error) || isOfDamage(world, error);
      if (!isExplained || world.isDraining) world.timeline.fail(error);
    })
    .finally(() => lifeline.open--);
}
