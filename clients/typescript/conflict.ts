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
