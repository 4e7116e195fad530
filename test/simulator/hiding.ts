import assert from 'node:assert/strict';
import { deadlineIn } from '../../lib/base/clock.ts';
import { REQUEST_WORK_MS } from '../../lib/base/limits.ts';
import type { RewindRequest } from '../../lib/shapes/store.ts';
import { erase } from '../../lib/store/edit/erase.ts';
import { rewind } from '../../lib/store/edit/rewind.ts';
import type { Call } from './call.ts';

function chooseRewind({ world: { random }, life }: Call): RewindRequest {
  const kind = random.weighted({ step: 4, checkpoint: 3, version: 3, undo: life.attempt > 0 ? 4 : 0, named: 1 });
  if (kind === 'version') return { to: random.between(0, life.records.length) };
  if (kind === 'undo') return { to: life.attempts.at(-2).end };
  if (kind === 'named') return { rollout_ids: [`rollout-${random.between(0, 5)}`] };
  return { step: random.between(0, 4), ...(kind === 'checkpoint' && { attempt: random.between(0, life.attempt) }) };
}

/** As a client does it, on a condition, or bare; or else an earlier request comes again. */
export async function rewindStore(call: Call): Promise<void> {
  const { world, life, runtime } = call;
  if (!life) return;
  const { random } = world;
  const send = (request: RewindRequest): ReturnType<typeof rewind> =>
    rewind({ ...runtime, storeId: life.storeId }, request, deadlineIn(runtime.clock, REQUEST_WORK_MS));
  const [target, attemptBefore] = [chooseRewind(call), life.attempt];
  const earlier = life.asked.rewinds.find(
    (one) => (one.if_version ?? one.if_attempt) !== undefined && random.chance(0.2),
  );
  const condition = earlier ? 'none' : random.weighted({ none: 3, attempt: 2, version: 1 });
  const request = earlier ?? { ...target };
  if (condition === 'attempt') request.if_attempt = life.attempt;
  if (condition === 'version') request.if_version = (await send({ ...target, dry_run: true })).version;
  const acknowledged = [...life.acknowledged.keys()];
  life.asked.rewinds.push(request);
  const { version, attempt } = await send(request);
  for (const segment of acknowledged) assert(life.sealed.has(segment), `a rewind left ${segment} unsealed`);
  assert.equal(life.attempts[attempt - 1]?.end, version - 1, 'a rewind answered an attempt that it did not begin');
  assert(life.attempt <= life.asked.rewinds.length, 'one rewind began two attempts');
  assert(earlier || attempt > attemptBefore, 'a rewind began no attempt');
  if (attempt <= attemptBefore) world.reach('rewind_sent_again');
}

export async function eraseRecords({ world: { random }, life, runtime }: Call): Promise<void> {
  if (!life) return;
  const [store, deadline] = [{ ...runtime, storeId: life.storeId }, deadlineIn(runtime.clock, REQUEST_WORK_MS)];
  const [before, rollout] = [random.between(0, life.records.length), `rollout-${random.between(0, 5)}`];
  const byPosition = random.chance(0.35);
  if (byPosition) life.asked.before.add(before);
  else life.asked.rollouts.add(rollout);
  await erase(store, byPosition ? { before } : { rollout_ids: [rollout] }, deadline);
  assert(byPosition || life.erasedRollouts.has(rollout), `${rollout} is not on the list`);
  life.records.forEach((record, position) => {
    const isErased = record && (byPosition ? position < before : record.rollout_id === rollout);
    assert(!isErased || life.gone.has(position), `an erasure left position ${position}`);
  });
}
