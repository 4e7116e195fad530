import { manifestKey } from '../../lib/format/keys.ts';
import type { RewindRequest, RewindResult } from '../../lib/shapes/store.ts';
import { rewind } from '../../lib/store/edit/rewind.ts';
import { cleanup } from '../../lib/store/jobs.ts';
import { readSnapshot } from '../../lib/store/state/snapshot.ts';
import { add } from '../../lib/store/write/add.ts';
import { NO_DEADLINE, type Result, versus } from '../measure.ts';
import { create, type Rig, reopen, STORE } from '../rig.ts';
import { STEP_ROLLOUTS, stepsOf } from '../run-workload.ts';
import { withRuns } from '../runs.ts';

const REWOUND_ROLLOUTS = 50_000;
const ROLLOUTS_PER_ATTEMPT = 20;

/** Each rewind starts with nothing cached, and has a segment to seal first. */
export const rewinds = withRuns(async (rig, runs) => {
  const shape = { rollouts: rig.isQuick ? 100_000 : 10_000_000, recordsPerRollout: 1, textBytes: 32 };
  const run = await runs.store(shape);
  await rig.delay(rig.delayMs);
  const results: Result[] = [];
  const timed = async (work: string, request: RewindRequest): Promise<RewindResult> => {
    const startMs = performance.now();
    const made = await rewind(await reopen(run.env), request, NO_DEADLINE);
    const detail = `${made.hidden_rows} records hidden, and ${made.restored_rows} restored`;
    if (made.hidden_rows + made.restored_rows < REWOUND_ROLLOUTS) throw new Error(`${work}: only ${detail}`);
    results.push({
      work: `seconds for ${work}`,
      figure: (performance.now() - startMs) / 1000,
      reach: { atMost: 10 },
      detail,
    });
    return made;
  };
  const step = stepsOf(shape) - Math.ceil(REWOUND_ROLLOUTS / STEP_ROLLOUTS);
  const { version } = await timed('a rewind of 50,000 rollouts among 10 million', { step });
  await timed('undoing it', { to: version - 1 });
  return [...results, await manifestGrowth(rig)];
});

/** Two steps are written in turn, record by record, and every rewind hides the later one. */
async function manifestGrowth(rig: Rig): Promise<Result> {
  await rig.delay(0);
  const [store, count] = [await create(rig.newEnv()), rig.isQuick ? 50 : 1000];
  const sizes: number[] = [];
  for (let step = 0; step < count; step++) {
    const ids = Array.from({ length: ROLLOUTS_PER_ATTEMPT }, (_, nth) => `${step}-${nth}`);
    await add(
      store,
      STORE,
      ids.map((id, nth) => ({ id, rollout_id: id, step: step + (nth % 2), content: id })),
    );
    await rewind(store, { step: step + 1 }, NO_DEADLINE);
    if (step !== 9 && step !== count - 1) continue;
    await cleanup(store, NO_DEADLINE);
    sizes.push((await store.objects.get(manifestKey(STORE)))?.length ?? 0);
  }
  const file = await store.objects.get((await readSnapshot(store)).manifest.attempts?.path ?? '');
  return {
    work: `KiB of manifest after ${count} rewinds`,
    figure: (sizes[1] as number) / 1024,
    reach: { atMost: 16 },
    detail: `${versus(sizes[1] as number, sizes[0] as number, 'bytes')} after 10; the file of rewinds has ${file?.length} bytes`,
  };
}
