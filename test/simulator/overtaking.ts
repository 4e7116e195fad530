// Orders of events that chance alone takes thousands of seeds to find. Faults and other operations still come between.

import { isPendingSign } from '../../lib/format/keys.ts';
import type { ObjectStore } from '../../lib/storage/object-store.ts';
import type { Call } from './call.ts';
import { backUp, damageTable, repairStore } from './damage.ts';
import { eraseRecords, rewindStore } from './hiding.ts';
import { cleanStore, cleanupTick } from './jobs.ts';
import { addAndFlush, addBatch } from './writes.ts';

/** The same call, but its first PUT of such a key waits for `meanwhile`, before it leaves or after it has landed. */
function pausing(
  call: Call,
  when: 'before' | 'after',
  isKey: (key: string) => boolean,
  meanwhile: () => Promise<unknown>,
): Call {
  const { objects } = call.runtime;
  let hasPaused = false;
  const put: ObjectStore['put'] = async (key, body) => {
    if (hasPaused || !isKey(key)) return objects.put(key, body);
    hasPaused = true;
    if (when === 'before') await meanwhile();
    await objects.put(key, body);
    if (when === 'after') await meanwhile();
  };
  return { ...call, runtime: { ...call.runtime, objects: { ...objects, put } } };
}

/** An erasure may settle between an add's payloads and its segment. */
export function addAcrossErasure(call: Call): Promise<unknown> {
  const erasing = (): Promise<void> => eraseRecords(call).then(() => cleanStore(call));
  return addBatch(pausing(call, 'before', (key) => key.startsWith('wal/'), erasing));
}

/** Adds come between an erasure's seal and its commit, and the next cleanup may have no time for them all. */
export async function eraseAcrossAdds(call: Call): Promise<void> {
  const adding = (): Promise<unknown> => addBatch(call).then(() => addBatch(call));
  await eraseRecords(pausing(call, 'after', isPendingSign, adding));
  await cleanStore(call);
}

/** A rewind comes between an add's check of its attempt and its segment. */
export function addAcrossRewind(call: Call): Promise<unknown> {
  return addAndFlush(
    pausing(
      call,
      'before',
      (key) => key.startsWith('wal/'),
      () => rewindStore(call),
    ),
  );
}

/** An add is acknowledged, and perhaps sealed, between a rewind's search and its commit. */
export function rewindAcrossAdds(call: Call): Promise<void> {
  const adding = call.world.random.pick([addBatch, addAndFlush]);
  return rewindStore(pausing(call, 'after', isPendingSign, () => adding(call)));
}

/** A run goes on, resumes, and goes on again, a few times. */
export async function resumeOften(call: Call): Promise<void> {
  for (let times = 0; times < 3; times++) for (const step of [addBatch, addBatch, rewindStore]) await step(call);
}

/** An erasure's pending sign may be swept before its commit. */
export function eraseAcrossSweeps(call: Call): Promise<void> {
  const { runtime, world } = call;
  const sweeping = async (): Promise<void> => {
    for (let ticks = 0; ticks < 3; ticks++) {
      await runtime.clock.sleep(world.graceMs * 1.2);
      await cleanupTick(call);
    }
  };
  return eraseRecords(pausing(call, 'after', isPendingSign, sweeping));
}

/** The copy may hold records whose erased positions the manifest has since forgotten. */
export async function restoreFromOlderCopy(call: Call): Promise<void> {
  for (const step of [backUp, eraseRecords, cleanStore, damageTable, repairStore]) await step(call);
}
