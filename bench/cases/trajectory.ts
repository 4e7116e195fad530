import assert from 'node:assert/strict';
import { sum } from '../../lib/base/lists.ts';
import { generationsOf } from '../../lib/format/manifest.ts';
import { flush } from '../../lib/store/jobs.ts';
import { readSnapshot } from '../../lib/store/state/snapshot.ts';
import { add } from '../../lib/store/write/add.ts';
import { medianMs, NO_DEADLINE, send, timeMs, versus } from '../measure.ts';
import { reopen, STORE } from '../rig.ts';
import { wideRolloutId } from '../run-workload.ts';
import { withRuns } from '../runs.ts';
import { batch } from '../workload.ts';

const [RECORDS, WIDE_EVERY, WARM_UPS] = [20, 500, 150];

/** Another process seals a generation before each read, and no rollout is asked for twice. */
export const liveTrajectory = withRuns(async (rig, runs) => {
  const rollouts = rig.isQuick ? 100_000 : 500_000;
  const { env } = await runs.store({ rollouts, recordsPerRollout: RECORDS, textBytes: 32, wideEvery: WIDE_EVERY });
  const writer = await reopen({ ...env, ...rig.directEnv });
  const unseen = Array.from({ length: rollouts / WIDE_EVERY }, (_, nth) => wideRolloutId(nth));
  const anyRollout = (): string => unseen.splice(Math.random() * unseen.length, 1)[0] ?? '';
  const afterASeal = async (): Promise<string> => {
    await add(writer, STORE, batch());
    await flush({ ...writer, mergeAfterGenerations: 0 }, NO_DEADLINE);
    return anyRollout();
  };

  return rig.withServer(env, async (url) => {
    const trajectory = async (id: string): Promise<void> => {
      const body = await send(`${url}/trajectories/${id}`);
      // Parsing is the caller's cost, and a late grade may come on top.
      assert(body.toString('latin1').split('"output_logprobs":[').length > RECORDS);
    };
    await rig.delay(rig.delayMs);
    const first = await timeMs(() => trajectory(anyRollout()));
    await rig.delay(0);
    for (let call = 0; call < WARM_UPS; call++) await trajectory(anyRollout());
    await rig.delay(rig.delayMs);
    const [ours, bare] = [await medianMs(15, trajectory, afterASeal), await rig.bareRequestMs()];
    const { manifest } = await readSnapshot(writer);
    const [rows, pending] = [sum(manifest.tables, ({ rows }) => rows), generationsOf(manifest).length];
    return [
      {
        work: `a trajectory of ${RECORDS} wide records among ${rows}, warm, in a live store / one bare request`,
        figure: ours / bare,
        reach: { atMost: 6 },
        detail: `${versus(ours, bare)}; ${first.toFixed(0)} ms cold; ${manifest.tables.length - pending} base tables and up to ${pending} generations`,
      },
    ];
  });
});
