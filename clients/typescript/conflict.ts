/** Records of one write that were set aside, because different records had their ids. */
export interface Conflict {
  readonly store: string;
  readonly write_token: string;
  readonly conflicting_rows: number;
}

export const describeConflict = ({ store, conflicting_rows }: Conflict): string =>
  `${conflicting_rows} record(s) sent to ${store} were set aside, because different records already have their ids. ` +
  'Use new ids, or rewind the store before a step runs again. The viewer lists what was rejected.';

export const warnOfConflict = (conflict: Conflict): void =>
  process.emitWarning(describeConflict(conflict), 'RolloutStoreConflictWarning');

export const warnOfFencedWrite = (store: string, fencedRows: number): void =>
  process.emitWarning(
    `${fencedRows} record(s) sent to ${store} were set aside, because a rewind ended their attempt as they arrived. ` +
      `"rollout-store rejected ${store}" lists them.`,
    'RolloutStoreFencedWarning',
  );

export const warnOfLaterAttempt = (store: string, held: number, current: number): void =>
  process.emitWarning(
    `${store} is in attempt ${current}, and this client holds attempt ${held}, so its grades go to the rollouts of ` +
      `attempt ${held}. To grade the resumed run, call rejoin().`,
    'RolloutStoreFencedWarning',
  );

export const warnOfNoChecks = (store: string): void =>
  process.emitWarning(
    `This token may not read ${store}, so you will not hear if a record is set aside because its id is taken. ` +
      'Watch conflicting_rows in observe with another token, or leave the ids out.',
    'RolloutStoreUncheckedWarning',
  );
