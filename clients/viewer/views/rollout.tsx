import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import { count } from '../format.ts';
import { Button, Facts } from '../parts/controls.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Reward } from '../parts/reward.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { groupHref, href, place, problemHref } from '../place.ts';
import { AnnotateForm } from '../transcript/annotate/form.tsx';
import { FindBar } from '../transcript/find-bar.tsx';
import { Grades } from '../transcript/grades.tsx';
import { Message } from '../transcript/message.tsx';
import { type Entry, readOutline } from '../transcript/outline.ts';
import { readHits, readMessages, readRow } from '../transcript/reads.ts';
import { searchOf } from '../transcript/search.ts';
import { useLoad } from '../use-load.ts';
import { useRead } from '../use-read.ts';

const PAGE_SIZE = 50;

export function RolloutView(): VNode {
  const id = place.params.id ?? '';
  const rollout = useRead((reader) => Promise.all([readRow(reader, id), readOutline(reader, id)]), ['rollout', id]);
  return (
    <div class="reading stack">
      <Loaded from={rollout} doing="Reading">
        {([row, entries]) =>
          row ? (
            <>
              <Summary key={id} row={row} onAnnotated={rollout.retry} />
              <Transcript row={row} entries={entries} />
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
  const { rollout_id, reward, step, problem_id, num_records = 0, num_output_tokens, ...others } = row;
  const [form, setForm] = useState<'open' | 'saved'>();
  const saved = (): void => {
    setForm('saved');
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
        <Button
          label="Annotate"
          data-key="a"
          aria-expanded={form === 'open'}
          onClick={() => setForm(form === 'open' ? undefined : 'open')}
        />
      </div>
      <section class="verdict" aria-label="Summary">
        <Facts
          of={{
            Reward: reward !== undefined && <Reward value={reward} />,
            State: row.done === false && 'under way',
            Step: step !== undefined && <a href={href('groups', { step })}>{step}</a>,
            Problem: problem_id !== rollout_id && <a href={problemHref(row)}>{problem_id}</a>,
            Dataset: row.dataset,
            Policy: row.policy_version,
            Messages: count(num_records),
            'Output tokens': num_output_tokens ? count(num_output_tokens) : null,
          }}
        />
        <Grades of={others} />
      </section>
      {form === 'open' && <AnnotateForm row={row} onSaved={saved} onCancel={() => setForm(undefined)} />}
    </>
  );
}

function Transcript({ row, entries }: { row: Rollout; entries: readonly Entry[] }): VNode {
  const { params } = place;
  const search = searchOf();
  const found = useRead((reader) => readHits(reader, row.rollout_id, search), ['hits', row.rollout_id, search]);
  const hitIds = new Set(found.value);
  const hits = entries.flatMap(({ id }, index) => (hitIds.has(id) ? index : []));
  const linked = entries.findIndex(({ id }) => id === params.at);
  const at = linked >= 0 || params.page ? linked : (hits[0] ?? -1);
  const page = pageOf(entries, PAGE_SIZE, params.page ?? Math.floor(at / PAGE_SIZE) + 1);
  const messages = useLoad(
    (reader) => readMessages(reader, page.items),
    [row.rollout_id, row.created_at, page.number],
    { stamp: JSON.stringify(page.items) },
  );
  return (
    <>
      <FindBar entries={entries} hits={found.value && hits} at={at} />
      {search.text && <Loaded from={found} doing="Searching" />}
      <Pager page={page} />
      <Loaded from={messages}>
        {(loaded) => (
          <>
            <section class="transcript stack" aria-label="Transcript">
              {loaded.map((shown) => (
                <Message
                  key={shown.position}
                  shown={shown}
                  advantage={row.advantage}
                  isTarget={shown.id === entries[at]?.id}
                />
              ))}
            </section>
            <Pager page={page} />
          </>
        )}
      </Loaded>
    </>
  );
}
