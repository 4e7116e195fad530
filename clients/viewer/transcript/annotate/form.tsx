import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { hasCode, messageOf } from '../../../../lib/base/errors.ts';
import type { Rollout } from '../../../../lib/shapes/reads.ts';
import { decimal } from '../../format.ts';
import { Button } from '../../parts/controls.tsx';
import { Failure } from '../../parts/states.tsx';
import { place } from '../../place.ts';
import { changeDraft, draftAt, draftKey, dropDraft, type Field } from './draft.ts';
import { sendDraft } from './send.ts';

interface FormProps {
  readonly row: Rollout;
  readonly onSaved: () => void;
  readonly onCancel: () => void;
}

/** Regrades, labels or excludes a rollout, or leaves a note on it. */
export function AnnotateForm({ row, onSaved, onCancel }: FormProps): VNode {
  const [state, setState] = useState<{ isSaving?: boolean; failure?: string; needsToken?: boolean }>({});
  const { store } = place;
  const key = draftKey(store, row.rollout_id);
  const [draft, setDraft] = useState(() => draftAt(key));
  const [first, token] = [useRef<HTMLInputElement>(null), useRef<HTMLInputElement>(null)];
  useEffect(() => first.current?.focus(), []);

  const field = (name: Field): { value: string; onInput: (event: Event) => void } => ({
    value: draft[name] ?? '',
    onInput: ({ target }) => setDraft(changeDraft(key, { [name]: (target as HTMLInputElement).value })),
  });
  const submit = (event: Event): void => {
    event.preventDefault();
    if (state.isSaving) return;
    setState({ needsToken: state.needsToken, isSaving: true });
    sendDraft(store, row.rollout_id, token.current?.value.trim()).then(onSaved, (error) => {
      const isRefused = hasCode(error, 'FORBIDDEN', 'UNAUTHENTICATED');
      setState({ failure: messageOf(error), needsToken: state.needsToken || isRefused });
    });
  };
  const cancel = (): void => {
    dropDraft(key);
    onCancel();
  };
  return (
    <form class="card annotate quarters" aria-label="Annotate" onSubmit={submit} autocomplete="off">
      <label class="wide">
        Labels <small>A name alone is 1, and name=null unsets it</small>
        <input ref={first} {...field('labels')} placeholder="hacked, style=0.5" spellcheck={false} />
      </label>
      <label>
        New reward
        <input {...field('reward')} placeholder={row.reward === undefined ? '' : `now ${decimal(row.reward)}`} />
      </label>
      <label>
        Training
        {/* The options never change, since the rollout may, under a choice that is made. */}
        <select {...field('training')}>
          <option value="">No change</option>
          <option value="exclude">Exclude it</option>
          <option value="include">Include it</option>
        </select>
      </label>
      {draft.training === 'exclude' && (
        <label class="whole">
          Why it is excluded
          <input {...field('reason')} />
        </label>
      )}
      <label class="whole">
        Note
        <textarea {...field('note')} rows={2} />
      </label>
      {state.failure && <Failure>{state.failure}</Failure>}
      {state.needsToken && (
        <label class="whole">
          A token that may write <small>It stays in this tab, and is used only to save</small>
          <input ref={token} type="password" required pattern="\s*[!-~]+\s*" title="One token, in printable ASCII" />
        </label>
      )}
      <footer class="whole line">
        <input {...field('grader')} aria-label="Your name" placeholder="Your name (optional)" />
        <small class="optional">It adds a record, and changes none.</small>
        <Button label="Cancel" class="push" onClick={cancel} />
        <button type="submit" class="primary" aria-disabled={state.isSaving}>
          {state.isSaving ? 'Saving…' : 'Save'}
        </button>
      </footer>
    </form>
  );
}
