import type { Rollout } from '../../../lib/shapes/reads.ts';

/** A name such as "constructor" is a name like any other. */
export const metricOf = ({ metrics = {} }: Rollout, name: string): number | undefined =>
  Object.hasOwn(metrics, name) ? metrics[name] : undefined;
