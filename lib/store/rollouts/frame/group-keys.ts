// A group's key is its `group_id`, or else its step, dataset and problem. Each of those comes from the first record that
// sets it, so no one part of a rollout need have the whole key.

import { HashSet, hashGroup, hashText } from '../../../format/hashes.ts';
import { type Classes, classify } from './classes.ts';
import type { Frame } from './frame.ts';
import { mapTexts, sameText } from './texts.ts';

const KEY_PARTS = ['step_at', 'dataset_at', 'problem_id_at'] as const;
const SHAPES = [1, 2, 3, 4, 5, 6, 7];
export const ANY_KEY_SHAPES = 0xff;
const ADDS_TO_OWN_KEY = 1;

/** Which rollouts are of one group. */
export function groupsOf(rollouts: Frame, hashes = groupHashes(rollouts)): Classes {
  const [named, steps] = [rollouts.texts('group_id'), rollouts.numbers('step')];
  const [sameName, sameProblem] = [sameText(named), sameText(rollouts.texts('problem_id'))];
  const sameDataset = sameText(rollouts.texts('dataset'));
  return classify(
    hashes,
    (a, b) =>
      sameName(a, b) &&
      ((named.codes[a] as number) >= 0 || (Object.is(steps[a], steps[b]) && sameProblem(a, b) && sameDataset(a, b))),
  );
}

/** For each rollout, the position from which it has had its key. */
export function keyedAt(rollouts: Frame): Float64Array {
  const keyed = rollouts.numbers('position').slice();
  for (const name of KEY_PARTS) {
    const setAt = rollouts.numbers(name);
    for (let row = 0; row < keyed.length; row++)
      if ((setAt[row] as number) > (keyed[row] as number)) keyed[row] = setAt[row] as number;
  }
  const namedAt = rollouts.numbers('group_id_at');
  for (let row = 0; row < keyed.length; row++) if (!Number.isNaN(namedAt[row])) keyed[row] = namedAt[row] as number;
  return keyed;
}

/**
 * A shape has a bit for each of the three that a record sets. Answers bit N for each shape N among the records that have
 * no `group_id`, and bit 0 if one of them may add to a key that another began.
 */
export function keyShapesOf(records: Frame): number {
  const [namedAt, parts] = [records.numbers('group_id_at'), KEY_PARTS.map((name) => records.numbers(name))];
  const [hashes, rollouts] = [records.numbers('hash'), new HashSet(records.length)];
  const ofRollout = new Uint8Array(records.length);
  let shapes = 0;
  for (let row = 0; row < records.length; row++) {
    let shape = 0;
    for (let bit = 0; bit < parts.length; bit++) if (!Number.isNaN(parts[bit]?.[row])) shape |= 1 << bit;
    if (shape === 0 || !Number.isNaN(namedAt[row])) continue;
    const [rollout, own] = [rollouts.add(hashes[row] as number), 1 << shape];
    const earlier = ofRollout[rollout] as number;
    shapes |= earlier & ~own && mayAddToKey(earlier, own) ? own | ADDS_TO_OWN_KEY : own;
    ofRollout[rollout] = earlier | own;
  }
  return shapes;
}

export const addsToOwnKey = (shapes: number): boolean => (shapes & ADDS_TO_OWN_KEY) !== 0;

/** Whether a later record may add to a key that an earlier one began. */
export const mayAddToKey = (earlier: number, later: number): boolean =>
  SHAPES.some((begun) => (earlier >> begun) & 1 && SHAPES.some((added) => (later >> added) & 1 && added & ~begun));

/** For each row, a hash of what names its group. */
export function groupHashes(frame: Frame): Float64Array {
  const [named, steps] = [frame.texts('group_id'), frame.numbers('step')];
  const [problems, datasets] = [
    mapTexts(frame.texts('problem_id'), hashText),
    mapTexts(frame.texts('dataset'), hashText),
  ];
  const hashes = mapTexts(named, hashText);
  for (let row = 0; row < frame.length; row++) {
    if ((named.codes[row] as number) < 0)
      hashes[row] = hashGroup(problems[row] as number, datasets[row] as number, steps[row] as number);
  }
  return hashes;
}
