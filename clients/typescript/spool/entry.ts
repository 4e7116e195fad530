// What a file of the spool holds. `clients/python/rollout_store/_spool` reads and writes the same.

import type { Scope } from './scope.ts';

export interface MemberHead {
  /** Shared by the entries that belong in one attempt. */
  readonly member: string;
  readonly attempt: number | null;
  /** The member is the name of a rewind, and the records go only into the attempt that it begins. */
  readonly follows_rewind: boolean;
}

export interface AddHead extends MemberHead {
  readonly kind: 'add';
  /** The store is made if it is missing. */
  readonly creates: boolean;
  /** Of the token that added the records, if it was a signed one. Whoever sends them keeps within it. */
  readonly scope?: Scope | null;
  readonly records: number;
  readonly own_ids: boolean;
}

export interface RewindHead {
  readonly kind: 'rewind';
  readonly member: string;
  readonly targets: readonly Target[];
}

/** Its body is a JSON object, whose keys are set in the store's config. */
export interface ConfigHead extends MemberHead {
  readonly kind: 'config';
}

export type Head = AddHead | RewindHead | ConfigHead | { readonly kind: 'tokenizer' };

export interface Entry {
  readonly head: Head;
  readonly body: Buffer;
}

/** With no `step`, a start from nothing. With only that, the steps below it of the current attempt. */
export interface Target {
  /** The rollouts with this in their ids stay. */
  readonly keep?: string;
  readonly step?: number;
  readonly attempt?: number;
  /** The first attempt that has this group. */
  readonly group?: string;
  /** The latest attempt that has this step, or a later one. */
  readonly reached?: number;
  /** The attempt so many before the current one. */
  readonly back?: number;
  /** As many back as a rewind of another store goes. */
  readonly like?: { readonly store: string; readonly member: string; readonly targets: readonly Target[] };
}
