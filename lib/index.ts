export { type ErrorCode, RolloutStoreError } from './base/errors.ts';
export { RolloutStore, type RolloutStoreOptions } from './library/rollout-store.ts';
export type { RecordInput, RolloutRecord } from './record/plain.ts';
export type { Filters, ListOptions, RecordList, Where } from './shapes/reads.ts';
export type {
  AddResult,
  CleanupResult,
  FlushResult,
  Observation,
  RewindRequest,
  RewindResult,
} from './shapes/store.ts';
