import { describe, test } from 'vitest';

// `npm test` is for every change, and takes a few minutes. With ROLLOUT_TEST_FULL=1, as in .ci/run, it also runs
// the long tests, and runs the others at full size.

export const IS_FULL_RUN = process.env.ROLLOUT_TEST_FULL === '1';

/** A count of seeds, records or rounds: `short` in `npm test`, and `full` in a full run. */
export const sized = <T>(short: T, full: T): T => (IS_FULL_RUN ? full : short);

/** For what is slow at any size. Only a full run has it. */
export const longTest = test.runIf(IS_FULL_RUN);
export const describeLong = describe.runIf(IS_FULL_RUN);
