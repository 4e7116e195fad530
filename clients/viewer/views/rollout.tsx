import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import { count } from '../format.ts';
import { usePrompt } from '../lists/problem-text.ts';
import { Button, Facts } from '../parts/controls.tsx';
import { Reward } from '../parts/reward.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { groupHref, href, place, problemHref } from '../place.ts';
import { draftKey, hasDraft } from '../transcript/annotate/draft.ts';
import { AnnotateForm } from '../transcript/annotate/form.tsx';
import { Grades } from '../transcript/grades.tsx';
import { readOutline } from '../transcript/outline.ts';
import { readRow } from '../transcript/reads.ts';
import { Transcript } from '../transcript/transcript.tsx';
import { useRead } from '../use-read.ts';

export function RolloutView(): VNode {
  const id = place.params.id ?? '';
  const rollout = useRead((reader) => Promise.all([readRow(reader, id), readOutline(reader, id)]), ['rollout', id]);
  return (
    <div class="reading stack">
      <Loaded from={rollout} doing="Reading">
        {([row, outline]) =>
          row ? (
            <>
              <Summary key={id} row={row} onAnnotated={rollout.retry} />
              <Transcript row={row} outline={outline} />
            </>
          ) : (
            <Empty>No visible rollout has the id {id}.</Empty>
          )
        }
      </Loaded>
    </div>
  );
}

function Summary({ row, onAnnotated }: { row: Rollout; onAnnotated: () => void }): VNode {
  const {
    rollout_id,
    reward,
    step,
    problem_id,
    num_records = 0,
    num_sequences = 0,
    num_output_tokens,
    ...others
  } = row;
  const [form, setForm] = useState<'open' | 'closed' | 'saved'>(() =>
    hasDraft(draftKey(place.store, rollout_id)) ? 'open' : 'closed',
  );
  // An annotation would go to the current attempt, which may have another rollout of the same id.
  const isCurrent = !place.params.as_of;
  const prompt = usePrompt(rollout_id);
  const opener = useRef<HTMLButtonElement>(null);
  const close = (as: 'closed' | 'saved'): void => {
    setForm(as);
    opener.current?.focus();
  };
  const saved = (): void => {
    close('saved');
    onAnnotated();
  };
  return (
    <>
      <div class="heading">
        <h1>
          <small>Rollout</small> {rollout_id}
        </h1>
        <span class="push muted" role="status">
          {form === 'saved' && 'Saved, at the end of the transcript.'}
        </span>
        <a href={groupHref(row)} data-key="u">
          Its group
        </a>
        {isCurrent && (
          <Button
            ref={opener}
            label="Annotate"
            data-key="a"
            aria-expanded={form === 'open'}
            onClick={() => setForm(form === 'open' ? 'closed' : 'open')}
          />
        )}
      </div>
      <section class="verdict" aria-label="Summary">
        <Facts
          of={{
            Reward: reward !== undefined && <Reward value={reward} />,
            State: row.done === false && 'under way',
            Step: step !== undefined && <a href={href('groups', { step })}>{step}</a>,
            Problem: problem_id !== rollout_id && (
              <a class="problem clipped" href={problemHref(row)} title={problem_id}>
                {prompt ?? problem_id}
              </a>
            ),
            Dataset: row.dataset,
            Policy: row.policy_version,
            Messages: count(num_records),
            Sequences: num_sequences > 1 && count(num_sequences),
            'Output tokens': num_output_tokens ? count(num_output_tokens) : null,
          }}
        />
        <Grades of={others} />
      </section>
      {isCurrent && form === 'open' && <AnnotateForm row={row} onSaved={saved} onCancel={() => close('closed')} />}
    </>
  );
}
