// What the model checks of a commit that marks, rewinds, erases or repairs: that it was asked for, that it hides all that it
// should and nothing else, and that an erasure is called finished only when nothing of it is left.

import assert from 'node:assert/strict';
import { includes, positionsIn } from '../../lib/base/spans.ts';
import { decodeAttempts, digestOf } from '../../lib/format/attempts.ts';
import { erasuresOf } from '../../lib/format/hiding.ts';
import { eraOf, prefixOf } from '../../lib/format/keys.ts';
import { damagedOf, hasTable, type Manifest } from '../../lib/format/manifest.ts';
import { segmentKey } from '../../lib/format/segment-name.ts';
import type { Row } from '../../lib/record/fields.ts';
import { entryOf } from '../../lib/store/files/erased-list.ts';
import { CONFLICTS_FILE, decodeConflicts } from '../../lib/store/files/rejections.ts';
import type { Life } from './life.ts';
import { dataFileOf } from './memory-tables.ts';
import type { World } from './world.ts';

export function followHiding(world: World, life: Life, before: Manifest, manifest: Manifest): void {
  for (const { path } of damagedOf(manifest)) assert(world.damaged.has(path), `${path} is marked, and is intact`);
  if (manifest.attempts?.path !== before.attempts?.path) followAttempts(world, life, manifest);
  if (manifest.hidings !== before.hidings) followGone(world, life, before, manifest);

  const [was, now] = [erasuresOf(before), erasuresOf(manifest)];
  if (now.count > was.count) life.acknowledgedBefore.set(now.count, [...life.acknowledged.keys()]);
  if (now.settled && now.settled.count !== was.settled?.count) {
    for (const segment of life.acknowledgedBefore.get(now.settled.count) ?? []) {
      const key = segmentKey(life.storeId, segment);
      const hasLeft = life.sealed.has(segment) && (!world.bucket.contents.has(key) || world.landedTwice.has(key));
      assert(hasLeft, `an erasure has settled, and ${segment} is still in the WAL`);
    }
    life.settled = { atMs: world.timeline.nowMs, positions: new Set(life.erased) };
  }
  if (now.finished > was.finished) checkNothingIsLeft(world, life, now.finished);
}

function followAttempts(world: World, life: Life, manifest: Manifest): void {
  const file = world.bucket.contents.get(manifest.attempts.path);
  assert(file, `${manifest.attempts.path} is named, and is gone`);
  const attempts = decodeAttempts(file.body);
  if (attempts.current === life.attempt) world.reach('annotation_sealed_hidden');
  for (const { version, asked, hiddenRows, restoredRows } of attempts.rewinds.slice(life.attempt)) {
    assert.equal(version, life.records.length, 'a rewind took another position than the next');
    const request = life.asked.rewinds.find(
      (one) =>
        digestOf(one) === asked &&
        (one.if_version ?? version) === version &&
        (one.if_attempt ?? life.attempt) === life.attempt,
    );
    assert(request, `nobody asked for the rewind at ${version}`);
    const was = life.shown();
    life.rewind(request);
    const now = life.shown();
    const [hidden, restored] = [was.filter((at) => !now.includes(at)), now.filter((at) => !was.includes(at))];
    assert.deepEqual(
      [hiddenRows, restoredRows],
      [hidden.length, restored.length],
      `${JSON.stringify(request)} miscounted`,
    );
    if (restored.length > 0) world.reach('rollouts_restored');
    if (now.some((at) => at > hidden[0] && life.records[at].role === 'grader')) world.reach('later_annotation_kept');
    if (life.attempts.at(-1).doubles.size > 0) world.reach('id_taken_twice_across_attempts');
  }
  life.attempts.forEach(({ end }, attempt) => {
    const [version, hidden] = [Math.min(end, life.records.length), attempts.hiddenIn(attempt)];
    const shown = life.records.flatMap((record, at) =>
      record && at < version && !life.gone.has(at) && !includes(hidden, at) ? at : [],
    );
    assert.deepEqual(shown, life.shown(version), `attempt ${attempt} shows other records than its rollouts have`);
  });
}

function followGone(world: World, life: Life, before: Manifest, manifest: Manifest): void {
  const erasures = erasuresOf(manifest);
  assert(life.asked.before.has(erasures.before), `nobody asked to erase before ${erasures.before}`);
  const list = Buffer.from(world.bucket.contents.get(erasures.list?.path ?? '')?.body ?? []).toString();
  for (const id of life.erasedRollouts) assert(list.includes(entryOf('rollout_id', id)), `${id} is no longer erased`);
  for (const id of life.asked.rollouts) if (list.includes(entryOf('rollout_id', id))) life.erasedRollouts.add(id);

  const repaired = damagedOf(before).filter(({ path }) => !hasTable(manifest, path));
  const idsRepaired = repaired.flatMap(({ path }) => world.rowsAt.get(path) ?? []).map(({ id }) => id);
  const gone = new Set(life.gone);
  const due = new Set(erasures.before > erasuresOf(before).before ? life.begunBelow(erasures.before) : []);
  for (const position of positionsIn([
    { from: 0, until: erasures.before },
    ...(manifest.erased ?? []),
    ...(manifest.lost ?? []),
  ])) {
    const record = life.records[position];
    if (!record || gone.has(position)) continue;
    const isErased = due.has(position) || life.erasedRollouts.has(record.rollout_id);
    if (isErased) life.erased.add(position);
    assert(isErased || idsRepaired.includes(record.id), `position ${position} was hidden unasked`);
    if (list.includes(entryOf('id', record.id))) life.erasedIds.add(record.id);
    gone.add(position);
  }
  for (const position of due) assert(gone.has(position), `an erasure left position ${position} of its rollout`);
  if ([...due].some((position) => position >= erasures.before)) world.reach('later_record_erased');
  life.gone = gone;
  life.goneAt.set(manifest.hidings ?? 0, gone);
}

/** What a stalled job writes after the erasure has settled is another matter: the drain sees to that. */
function checkNothingIsLeft(world: World, { storeId, settled, manifest }: Life, era: number): void {
  assert(settled, 'an erasure finished before it settled');
  const isLeft = (key: string): boolean => (world.bucket.contents.get(key)?.modifiedMs ?? settled.atMs) < settled.atMs;
  for (const path of world.everNamed) {
    if (!path.includes(storeId) || !isLeft(dataFileOf(path))) continue;
    const held = world.rowsAt.get(path)?.find(({ position }) => settled.positions.has(position));
    assert(!held, `the erasure is called finished, and ${path} still holds position ${held?.position}`);
  }
  const users = [...world.everNamed]
    .flatMap((path) => world.rowsAt.get(path) ?? [])
    .filter(({ position }) => !settled.positions.has(position));
  const used = new Set([...users, ...conflictsOf(world, storeId), ...world.everSetAside].map(({ blob }) => blob));
  const prefix = prefixOf('blobs', manifest.storeId);
  for (const key of world.bucket.keysUnder(prefix)) {
    const blob = key.slice(prefix.length);
    assert(eraOf(blob) >= era || used.has(blob) || !isLeft(key), `the erasure is called finished, and ${key} is left`);
  }
}

export function conflictsOf({ bucket }: World, storeId: string): Row[] {
  const keys = bucket.keysUnder(prefixOf('rejected', storeId)).filter((key) => key.endsWith(CONFLICTS_FILE));
  return keys.flatMap((key) => decodeConflicts(bucket.contents.get(key)?.body as Uint8Array));
}
