import assert from 'node:assert/strict';
import { hasCode } from '../../lib/base/errors.ts';
import { eraOf } from '../../lib/format/keys.ts';
import { segmentKey } from '../../lib/format/segment-name.ts';
import type { SentRecord } from '../../lib/record/fields.ts';
import type { ObjectStore } from '../../lib/storage/object-store.ts';
import { turnTakingSealer } from '../../lib/store/run/turn-taking-sealer.ts';
import { add, makeVisible, type Write } from '../../lib/store/write/add.ts';
import { writeState } from '../../lib/store/write/write-token.ts';
import { isTurn } from '../support/rollout-model.ts';
import type { Call } from './call.ts';
import type { Batch } from './life.ts';

/** New records, a batch sent before, or new records under ids that may be taken. */
function chooseRecords({ world: { random }, model }: Call): readonly SentRecord[] {
  const earlier = [...model.lives.values()].flatMap((life) => [...life.sent.values()]);
  if (earlier.length > 0 && random.chance(0.2)) return random.pick(earlier).records;
  const annotations = random.pick([0, 0, 0.3, 1]);
  return Array.from({ length: random.between(1, 3) }, () => ({
    id: random.chance(0.25) ? `contested-${random.between(0, 3)}` : random.id(),
    rollout_id: `rollout-${random.between(0, 5)}`,
    content: random.id(),
    ...(random.chance(annotations) ? { role: 'grader' } : random.chance(0.9) && { step: random.between(0, 3) }),
    ...(random.chance(0.1) && { output_tokens: Int32Array.of(random.between(0, 50_000), 7) }),
    ...(random.chance(0.25) && { binary_payload: Uint8Array.of(random.between(0, 2)) }),
  }));
}

export async function addBatch(call: Call): Promise<Write> {
  const { world, model, name, runtime } = call;
  const [{ random }, current] = [world, call.life?.attempt ?? 0];
  const attempt = random.pick([undefined, undefined, current, current, random.between(0, current)]);
  const batch: Batch = { records: chooseRecords(call), isDamaged: random.chance(world.damageRate), attempt };
  const isLate = attempt < current && batch.records.some(isTurn);
  const deleted = [...model.lives.values()].filter((life) => life.trashedMs !== undefined);
  let era: number | undefined;
  // A segment counts whether or not its add ever returns, so the model learns of it on its way out.
  const put: ObjectStore['put'] = (key, body) => {
    const [kind, storeId = '', file = ''] = key.split('/');
    const life = model.lifeOf(storeId);
    if (kind === 'blobs') {
      life.blobsSent.add(key);
      era = eraOf(file);
    } else {
      life.sent.set(file, { ...batch, era });
      era = undefined;
    }
    return runtime.objects.put(key, kind === 'wal' && batch.isDamaged ? body.subarray(0, -9) : body);
  };
  const write = await add({ ...runtime, objects: { ...runtime.objects, put } }, name, batch.records, attempt).catch(
    (error) => {
      if (!hasCode(error, 'FENCED')) throw error;
      const isOver = call.life !== model.live.get(name) || (attempt < call.life.attempt && batch.records.some(isTurn));
      assert(isOver, `an add in attempt ${attempt} was fenced for nothing`);
      world.reach('add_fenced');
      throw error;
    },
  );

  const life = model.lifeOf(write.storeId);
  assert(!isLate || life !== call.life, `a turn was acknowledged after its attempt, ${attempt}, had ended`);
  assert(!deleted.includes(life), `an add was acknowledged into ${write.storeId}, deleted before it began`);
  assert(!life.dropped.has(write.segment), `${write.segment} was dropped, and then acknowledged`);
  life.acknowledged.set(write.segment, batch);
  world.timeline.note(`acknowledged ${segmentKey(write.storeId, write.segment)}`);
  model.checkBucket();
  return write;
}

export async function addAndFlush(call: Call): Promise<void> {
  const { runtime, world, model } = call;
  const write = await addBatch(call);
  // A server shares its seals. Functions take turns.
  const sealer = world.random.chance(0.5) ? call.sealer : turnTakingSealer(runtime);
  const { version } = await makeVisible(runtime, sealer, write).catch((error) => {
    if (hasCode(error, 'FENCED')) assert(model.lifeOf(write.storeId).counters.fencedRows > 0, 'nothing was fenced');
    // With no fault and no rival's deletion, a write that is whole has no excuse.
    const isWhole = !model.lifeOf(write.storeId).sent.get(write.segment)?.isDamaged;
    const isCalm = world.faultRate === 0 && world.damaged.size === 0 && hasCode(error, 'OVERLOADED');
    assert(!(isWhole && isCalm) || /more to seal/.test(error.message), `flush=true failed: ${error.message}`);
    throw error;
  });
  const life = model.lifeOf(write.storeId);
  const batch = life.sent.get(write.segment);
  assert(batch && !batch.isDamaged, 'a damaged write was called visible');
  assert(life.sealed.has(write.segment), `${write.segment} is not sealed after flush=true`);
  assert(!life.fenced.has(write.segment), 'a fenced write was called visible');
  if (life.hasHidden) return;
  const visible = life.records.slice(0, version).map((record) => record?.id);
  for (const { id } of batch.records)
    assert(visible.includes(id), `${id} is not in version ${version} after flush=true`);
}

export async function askWriteState({ world, life, runtime }: Call): Promise<void> {
  if (!life?.acknowledged.size) return;
  const [segment, { isDamaged }] = world.random.pick([...life.acknowledged]);
  const wasSealed = life.sealed.has(segment);
  const { state, conflicting_rows, fenced_rows } = await writeState({ ...runtime, storeId: life.storeId }, segment);
  world.reach(`write_${state}`);
  if (state === 'durable') {
    // A copy that lands late puts a sealed segment back, until the next seal.
    const mayBeBack = world.landedTwice.has(segmentKey(life.storeId, segment));
    assert(!wasSealed || mayBeBack, `${segment} was sealed, and is called durable`);
  } else {
    assert(life.sealed.has(segment), `${segment} is not sealed, and is called ${state}`);
    // The second copy may meet another fate than the first.
    if (world.landedTwice.has(segmentKey(life.storeId, segment)) && !isDamaged) return;
    assert.equal(
      state,
      isDamaged || life.fenced.has(segment) ? 'rejected' : 'visible',
      `${segment} is called ${state}`,
    );
    assert.equal(conflicting_rows, life.conflicts.get(segment) ?? 0, `the conflicts of ${segment} are miscounted`);
    assert.equal(fenced_rows, life.fenced.get(segment), `the fenced rows of ${segment} are miscounted`);
  }
}
