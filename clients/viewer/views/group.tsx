import type { VNode } from 'preact';
import type { Rollout, Where } from '../../../lib/shapes/reads.ts';
import { count, decimal } from '../format.ts';
import { usePrompt } from '../lists/problem-text.ts';
import { Choice, choiceIn, Facts } from '../parts/controls.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { ProblemTitle } from '../parts/problem-title.tsx';
import { finalReward, rewardClass, rewardsOf } from '../parts/reward.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { changed, href, type Place, place, problemHref, stepOf } from '../place.ts';
import { Column, readColumn } from '../transcript/column.tsx';
import { Message } from '../transcript/message.tsx';
import { sharedPrompt } from '../transcript/shared-prompt.ts';
import { useLoad } from '../use-load.ts';
import { useRead } from '../use-read.ts';

const ROLLOUTS_PER_PAGE = 4;
const MOST_CHIPS = 64;
const ORDERS = { best: 'Best first', worst: 'Worst first', added: 'As added' };

/** A group's rollouts, side by side. */
export function GroupView(): VNode {
  const { params } = place;
  const where = membersOf(params);
  const list = useRead(async (reader) => (await reader.rollouts({ where })).rollouts, ['group', where]);
  const [first] = list.value ?? [];
  const prompt = usePrompt(first?.rollout_id);
  const [step, problem] = [params.step ?? first?.step, params.problem ?? first?.problem_id];
  // From a list of the worst groups, one wants the worst rollouts.
  const order = choiceIn('order', ORDERS, params.sort === 'worst' ? 'worst' : 'best');
  return (
    <>
      <div class="heading">
        <ProblemTitle kind="Group" id={params.id ?? problem} text={prompt} />
        <Choice {...order} />
        <a class="push" href={problemHref({ problem_id: problem, dataset: params.dataset ?? first?.dataset })}>
          {step === undefined ? 'This problem' : 'This problem across steps'}
        </a>
        <a href={href('groups', { step: step ?? 'none' })} data-key="u">
          {step === undefined ? 'All groups' : `All of step ${step}`}
        </a>
      </div>
      <Loaded from={list} doing="Reading">
        {(rows) =>
          rows.length > 0 ? <Rollouts rows={rows} order={order.chosen} /> : <Empty>This store has no such group.</Empty>
        }
      </Loaded>
    </>
  );
}

function membersOf({ id, step, dataset, problem = '' }: Place['params']): Where {
  if (id !== undefined) return { group_id: { eq: id } };
  return {
    step: step === undefined ? null : stepOf(step),
    dataset: dataset === undefined ? null : { eq: dataset },
    problem_id: { eq: problem },
    group_id: null,
  };
}

function Rollouts({ rows, order }: { rows: readonly Rollout[]; order?: string }): VNode {
  const { params } = place;
  const { mean, isFlat } = rewardsOf(rows);
  const ordered = inOrder(rows, order);
  const page = pageOf(ordered, ROLLOUTS_PER_PAGE);
  const columns = useLoad(
    (reader) => Promise.all(page.items.map((row) => readColumn(reader, row))),
    [membersOf(params), order, page.number],
    { stamp: JSON.stringify(page.items) },
  );
  return (
    <>
      <div class="heading">
        <Facts
          of={{
            Step: [...new Set(rows.flatMap(({ step }) => step ?? []))].sort((a, b) => a - b).join(', ') || null,
            Dataset: rows[0]?.dataset,
            Rollouts: count(rows.length),
            'Mean reward': mean !== null && `${decimal(mean)}${isFlat ? ' (flat)' : ''}`,
          }}
        />
        <Pager page={page} />
      </div>
      {rows.length > ROLLOUTS_PER_PAGE && rows.length <= MOST_CHIPS && (
        <nav class="members wrap" aria-label="Rewards of the group">
          {ordered.map((row, index) => (
            <a
              key={row.rollout_id}
              class={rewardClass(finalReward(row), mean)}
              href={changed({ page: Math.floor(index / ROLLOUTS_PER_PAGE) + 1 })}
              title={row.rollout_id}
              aria-current={page.items.includes(row)}
            >
              {decimal(finalReward(row))}
            </a>
          ))}
        </nav>
      )}
      <Loaded from={columns}>
        {(loaded) => {
          const shared = sharedPrompt(loaded.map(({ head }) => head));
          // A link names a shared message by its id in any one of the rollouts.
          const targetAt = (index: number) =>
            loaded.map(({ head }) => head[index]).find((own) => own?.id === params.at);
          return (
            <>
              {shared.length > 0 && (
                <section class="transcript shared stack" aria-label="Shared prompt">
                  {shared.map((shown, index) => (
                    <Message
                      key={index}
                      shown={targetAt(index) ?? shown}
                      isTarget={targetAt(index) !== undefined}
                      isShared
                    />
                  ))}
                </section>
              )}
              <div class="columns">
                {loaded.map((column) => (
                  <Column key={column.row.rollout_id} column={column} shared={shared.length} mean={mean} />
                ))}
              </div>
            </>
          );
        }}
      </Loaded>
    </>
  );
}

/** Rollouts with no reward yet, or NaN, come last either way. */
function inOrder(rows: readonly Rollout[], order?: string): readonly Rollout[] {
  if (order === 'added') return rows;
  const signed = (row: Rollout): number => (order === 'worst' ? 1 : -1) * Number(finalReward(row) ?? Number.NaN);
  const isUnranked = (row: Rollout): number => Number(Number.isNaN(signed(row)));
  return rows.toSorted((a, b) => isUnranked(a) - isUnranked(b) || signed(a) - signed(b) || 0);
}
