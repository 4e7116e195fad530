import type { VNode } from 'preact';
import { decimal } from '../format.ts';
import { Facts } from '../parts/controls.tsx';
import type { RolloutRecord } from '../store-reader.ts';
import { Marked } from './marked.tsx';

/** Of one record, or of a whole rollout. */
export type Graded = Pick<
  RolloutRecord,
  'reward' | 'raw_reward' | 'score' | 'advantage' | 'stop_reason' | 'include_in_training' | 'exclude_reason'
> & { readonly metrics?: Readonly<Record<string, number | null>> };

/** What was made of a record or a rollout: its reward, the parts of that, and whether it counts. */
export function Grades({ of }: { of: Graded }): VNode {
  const { stop_reason, include_in_training, exclude_reason } = of;
  const number = (value: number | undefined): string | false => value !== undefined && decimal(value);
  const reason = exclude_reason && <Marked text={exclude_reason} />;
  return (
    <div class="grades wrap">
      <Facts
        of={{
          Reward: number(of.reward),
          'Raw reward': number(of.raw_reward),
          Score: number(of.score),
          Advantage: number(of.advantage),
          'Stopped by': stop_reason && stop_reason !== 'stop' && stop_reason !== 'tool_calls' ? stop_reason : null,
          'Left out of training':
            (reason || include_in_training === false) && include_in_training !== true ? (
              <span class="warning">{reason || 'yes'}</span>
            ) : null,
        }}
      />
      {Object.entries(of.metrics ?? {}).map(([name, value]) => (
        <span key={name} class="metric box">
          <bdi>{name}</bdi> <b>{value === null ? 'unset' : decimal(value)}</b>
        </span>
      ))}
    </div>
  );
}
