export * from '../clients/typescript/index.ts';
export { RolloutStore, type RolloutStoreOptions } from './library/rollout-store.ts';
export type { RecordInput } from './record/plain.ts';
export type { AddResult, CleanupResult, FlushResult } from './shapes/store.ts';
