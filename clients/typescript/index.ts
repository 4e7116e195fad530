export { type ErrorCode, RolloutStoreError } from '../../lib/base/errors.ts';
export type { Annotation } from '../../lib/record/annotation.ts';
export type { RolloutRecord } from '../../lib/record/plain.ts';
export type { RunEntry, StoreEntry } from '../../lib/shapes/catalog.ts';
export type {
  Filters,
  Group,
  GroupKey,
  GroupList,
  GroupOptions,
  ListOptions,
  RecordList,
  Rollout,
  RolloutList,
  RolloutOptions,
  StatsOptions,
  StatsRow,
  Where,
} from '../../lib/shapes/reads.ts';
export type {
  EraseResult,
  Observation,
  PurgeResult,
  RewindResult,
  StoreInfo,
  WriteStatus,
} from '../../lib/shapes/store.ts';
export type { IssuedToken, TokenRequest } from '../../lib/shapes/tokens.ts';
export { RolloutClient, type StoreSearch } from './client.ts';
export type { Conflict } from './conflict.ts';
export type { CreateOptions } from './creation.ts';
export type { EraseTarget, RewindOptions, RewindTarget } from './hiding.ts';
export type { NewRecord } from './outgoing.ts';
export { FencedError, UnsentRecordsError } from './sender.ts';
export type { Added, AddOptions, StatsRowBy, StoreClient, UpdateOptions } from './store-client.ts';
export type { ClientOptions } from './transport.ts';
export type { BackgroundWriter, WriterOptions } from './writer.ts';
