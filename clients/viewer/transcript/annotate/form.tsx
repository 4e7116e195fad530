import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { hasCode, messageOf } from '../../../../lib/base/errors.ts';
import { annotationRecord } from '../../../../lib/record/annotation.ts';
import type { RecordInput } from '../../../../lib/record/plain.ts';
import type { Rollout } from '../../../../lib/shapes/reads.ts';
import { decimal } from '../../format.ts';
import { Button } from '../../parts/controls.tsx';
import { Failure } from '../../parts/states.tsx';
import { place } from '../../place.ts';
import { saveToken } from '../../request.ts';
import { annotationIn } from './draft.ts';
import { checkToken, sendAnnotation } from './send.ts';

const GRADER_KEY = 'rollout-store-grader';

interface FormProps {
  readonly row: Rollout;
  readonly onSaved: () => void;
  readonly onCancel: () => void;
}

/** Regrades, labels or excludes a rollout, or leaves a note on it. */
export function AnnotateForm({ row, onSaved, onCancel }: FormProps): VNode {
  const [state, setState] = useState<{ isSaving?: boolean; failure?: string; needsToken?: boolean }>({});
  const [excludes, setExcludes] = useState(false);
  const first = useRef<HTMLInputElement>(null);
  useEffect(() => first.current?.focus(), []);
  // The record keeps its id while the form says the same, so that a second try stores nothing twice.
  const tried = useRef<{ said: string; record: RecordInput } | undefined>(undefined);

  const save = async (form: FormData): Promise<void> => {
    const { store } = place;
    const fields = annotationIn(form);
    const said = JSON.stringify(fields);
    if (tried.current?.said !== said) {
      const unique = crypto.getRandomValues(new Uint32Array(3)).join('-');
      tried.current = { said, record: annotationRecord(String(row.rollout_id), fields, unique) };
    }
    const token = String(form.get('token') ?? '').trim();
    if (token) await checkToken(store, token).then(() => saveToken(token));
    await sendAnnotation(store, tried.current.record);
    sessionStorage.setItem(GRADER_KEY, String(fields.grader_id ?? ''));
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (state.isSaving) return;
    setState({ needsToken: state.needsToken, isSaving: true });
    save(new FormData(event.currentTarget as HTMLFormElement)).then(onSaved, (error) =>
      setState({ failure: messageOf(error), needsToken: state.needsToken || hasCode(error, 'FORBIDDEN') }),
    );
  };
  const isExcluded = row.include_in_training === false || Boolean(row.exclude_reason);
  return (
    <form class="card annotate quarters" aria-label="Annotate" onSubmit={submit} autocomplete="off">
      <label class="wide">
        Labels <small>A name alone is 1, and name=null unsets it</small>
        <input ref={first} name="labels" placeholder="hacked, style=0.5" spellcheck={false} />
      </label>
      <label>
        New reward
        <input name="reward" placeholder={row.reward === undefined ? '' : `now ${decimal(row.reward)}`} />
      </label>
      <label>
        Training
        <select name="training" onChange={({ currentTarget }) => setExcludes(currentTarget.value === 'exclude')}>
          <option value="">No change</option>
          {isExcluded ? <option value="include">Take it back in</option> : <option value="exclude">Exclude it</option>}
        </select>
      </label>
      {excludes && (
        <label class="whole">
          Why it is excluded
          <input name="reason" />
        </label>
      )}
      <label class="whole">
        Note
        <textarea name="note" rows={2} />
      </label>
      {state.failure && <Failure>{state.failure}</Failure>}
      {state.needsToken && (
        <label class="whole">
          A token that may write <small>It takes the place of this tab's token</small>
          <input name="token" type="password" required pattern="\s*[!-~]+\s*" title="One token, in printable ASCII" />
        </label>
      )}
      <footer class="whole line">
        <input
          name="grader"
          aria-label="Your name"
          placeholder="Your name (optional)"
          defaultValue={sessionStorage.getItem(GRADER_KEY) ?? ''}
        />
        <small class="optional">It adds a record, and changes none.</small>
        <Button label="Cancel" class="push" onClick={onCancel} />
        <button type="submit" class="primary" aria-disabled={state.isSaving}>
          {state.isSaving ? 'Saving…' : 'Save'}
        </button>
      </footer>
    </form>
  );
}
