import type { EventDetails, StoreEvent } from '../store/state/events.ts';

// Read by the functions, which emit these, and by the stack, which draws and watches them.

export const METRIC_NAMESPACE = 'RolloutStore';
/** The value of the one dimension, `service`. A store is never a dimension: each would be billed as a metric. */
export const SERVICE_VARIABLE = 'POWERTOOLS_SERVICE_NAME';

export const LAG_METRICS = { flush: 'FlushLagMs', cleanup: 'CleanupLagMs' } as const;

export type MetricName =
  | (typeof LAG_METRICS)[keyof typeof LAG_METRICS]
  | 'RowsAdded'
  | 'RowsSealed'
  | 'ConflictingRows'
  | 'RejectedSegments'
  | 'DamagedTables'
  | 'FailedJobs';

export function metricOf(event: StoreEvent, { rows = 0, job, lagMs }: EventDetails): [MetricName, number] | undefined {
  if (event === 'added') return ['RowsAdded', rows];
  if (event === 'sealed') return ['RowsSealed', rows];
  if (event === 'conflicts_rejected') return ['ConflictingRows', rows];
  if (event === 'segment_rejected') return ['RejectedSegments', 1];
  if (['table_damaged', 'file_damaged', 'erased_list_lost', 'attempts_lost'].includes(event))
    return ['DamagedTables', 1];
  if (event === 'job_failed') return ['FailedJobs', 1];
  if (event === 'lag_measured' && (job === 'flush' || job === 'cleanup')) return [LAG_METRICS[job], Number(lagMs)];
  return undefined;
}
