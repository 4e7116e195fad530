import { deadlineIn } from '../../lib/base/clock.ts';
import { invalid, messageOf } from '../../lib/base/errors.ts';
import { JOB_WORK_MS } from '../../lib/base/limits.ts';
import type { Environment } from '../../lib/base/settings.ts';
import { type CopyResult, copyStore } from '../../lib/store/copy/copy.ts';
import { flush, requireSealed } from '../../lib/store/jobs.ts';
import { observe } from '../../lib/store/read/observe.ts';
import { openStore } from '../../lib/store/state/snapshot.ts';
import { locateStore } from '../../lib/verify/locate.ts';
import { withStorage } from './storage.ts';

export interface CopyOutcome extends CopyResult {
  /** Why the copy may lack something that was acknowledged before it began. */
  readonly warning?: string;
}

export function copyBetween(env: Environment, name: string, from: string, to: string): Promise<CopyOutcome> {
  return withStorage(env, from, 'read', async (source) => {
    await locateStore(source, name);
    const { unflushed_rows } = await observe(source, name);
    const isSame = await withStorage(
      env,
      to,
      'read',
      async ({ objects }) => objects.uri('') === source.objects.uri(''),
    );
    if (isSame) throw invalid('--to: the same storage as --from; give another');
    const obstacle = unflushed_rows > 0 ? await trySealing(env, from, name) : undefined;
    const result = await withStorage(env, to, 'write', (target) => copyStore(source, target, name));
    const warnings = [
      obstacle &&
        `${unflushed_rows} unflushed record(s) may not be in the copy. Flush the store, and copy again. It could not be flushed from here: ${obstacle}`,
      result.lost_in_source.length > 0 &&
        `The source has lost files that it needs, such as ${result.lost_in_source[0]}. Run verify on it. The copy keeps those that it had.`,
    ].filter(Boolean);
    return { ...result, ...(warnings.length > 0 && { warning: warnings.join('\n') }) };
  });
}

/** Answers why it failed, if it did: a server may own the folder, or the credentials may only read. */
function trySealing(env: Environment, uri: string, name: string): Promise<string | undefined> {
  return withStorage(env, uri, 'write', async (runtime) => {
    const [store] = await openStore(runtime, name);
    requireSealed(store, await flush(store, deadlineIn(runtime.clock, JOB_WORK_MS)));
    return undefined;
  }).catch(messageOf);
}

export function describeCopy({
  version,
  row_count,
  sent_files,
  sent_bytes,
  deleted_files,
  pending_erasures,
}: CopyOutcome): string {
  const copied = `Copied version ${version}, with ${row_count} record(s): sent ${sent_files} file(s) of ${sent_bytes} bytes, and deleted ${deleted_files}.`;
  if (pending_erasures === 0) return copied;
  return `${copied}\nErased records are hidden in the copy, but cleanup has yet to remove their bytes. Copy again once pending_erasures is 0.`;
}
