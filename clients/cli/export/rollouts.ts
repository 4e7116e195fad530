import { ROLLOUT_FIELDS } from '../../../lib/record/rollout-fields.ts';
import { timeFromText } from '../../../lib/record/time.ts';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import { jsonLine } from '../terminal.ts';
import { writeRuns } from './parquet.ts';
import type { Source } from './source.ts';

const ROW_GROUP = 20_000;

async function* rolloutRuns({ store, version, where, advance }: Source): AsyncGenerator<Rollout[]> {
  const run: Rollout[] = [];
  const take = (): Rollout[] => {
    advance(run.at(-1)?.position ?? 0, run.length);
    return run.splice(0);
  };
  for await (const rollout of store.rollouts({ where, as_of: version })) {
    if (run.push(rollout) === ROW_GROUP) yield take();
  }
  if (run.length > 0) yield take();
}

export async function* rolloutLines(source: Source): AsyncGenerator<string> {
  for await (const run of rolloutRuns(source)) for (const rollout of run) yield `${jsonLine(rollout)}\n`;
}

export function writeRolloutParquet(source: Source, path: string): Promise<void> {
  const typed = ({ created_at, metrics, ...rest }: Rollout) => ({
    ...rest,
    created_at: created_at && timeFromText(created_at),
    metrics: metrics && new Map(Object.entries(metrics)),
  });
  async function* runs(): AsyncGenerator<ReturnType<typeof typed>[]> {
    for await (const run of rolloutRuns(source)) yield run.map(typed);
  }
  return writeRuns(path, Object.entries(ROLLOUT_FIELDS), runs());
}
