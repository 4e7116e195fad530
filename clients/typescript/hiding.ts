import { ERASE_ROLLOUTS, type EraseResult, type RewindResult } from '../../lib/shapes/store.ts';
import { checkOptions } from './options.ts';
import type { Remote } from './remote.ts';

export type RewindTarget =
  /** A version, which may lie in an abandoned attempt. */
  | { readonly to: number }
  /** The first step to run again, and the attempt that led to the checkpoint; by default, the current one. */
  | { readonly step: number; readonly attempt?: number }
  /** Just these rollouts. */
  | { readonly rollout_ids: readonly string[] };
export type EraseTarget = { readonly rollout_ids: readonly string[] } | { readonly before: number };

export interface RewindOptions {
  /** Only count what would be hidden and restored. */
  readonly dryRun?: boolean;
  /** The `version` of a dry run. If anything was written since, the rewind is refused with `ALREADY_EXISTS`. */
  readonly ifVersion?: number;
  /** The `attempt` of a dry run. If another rewind was made since, this one is refused with `ALREADY_EXISTS`. */
  readonly ifAttempt?: number;
}

/**
 * A bare rewind is not safe to repeat. It lands, its reply is lost, the new attempt starts to write, and the retry hides
 * that too. So it always names the attempt that it ends.
 */
export async function rewind(remote: Remote, target: RewindTarget, options: RewindOptions): Promise<RewindResult> {
  checkOptions("rewind's first argument", target, ['to', 'step', 'attempt', 'rollout_ids']);
  const { dryRun, ifVersion, ifAttempt } = checkOptions('rewind', options, ['dryRun', 'ifVersion', 'ifAttempt']);
  const post = (extra: object): Promise<RewindResult> => remote.post('/rewind', { ...target, ...extra });
  if (dryRun) return post({ dry_run: true });
  const if_attempt = ifAttempt ?? (await remote.standing()).attempt;
  return post({ if_attempt, if_version: ifVersion });
}

/** Any number of rollouts, in as many requests as the server's limit takes. */
export async function erase(
  remote: Remote,
  target: EraseTarget,
  options: { readonly dryRun?: boolean },
): Promise<EraseResult> {
  checkOptions("erase's first argument", target, ['rollout_ids', 'before']);
  const { dryRun = false } = checkOptions('erase', options, ['dryRun']);
  const post = (part: object): Promise<EraseResult> => remote.post('/erase', { ...target, ...part, dry_run: dryRun });
  const ids = 'rollout_ids' in target && Array.isArray(target.rollout_ids) ? [...new Set(target.rollout_ids)] : [];
  if (ids.length === 0) return post({});
  let erased_rows = 0;
  for (let start = 0; start < ids.length; start += ERASE_ROLLOUTS) {
    erased_rows += (await post({ rollout_ids: ids.slice(start, start + ERASE_ROLLOUTS) })).erased_rows;
  }
  return { erased_rows };
}
