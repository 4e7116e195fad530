import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { ago, counted, json } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { Id } from '../parts/id.tsx';
import { href, place } from '../place.ts';
import { Body, Part } from './body.tsx';
import { Citations } from './citations.tsx';
import { Unfolded } from './folded.tsx';
import { Grades } from './grades.tsx';
import { asText, metadataOf } from './metadata.ts';
import type { Shown } from './reads.ts';
import { Tokens } from './tokens/panel.tsx';
import { useTarget } from './use-target.ts';

interface MessageProps {
  readonly shown: Shown;
  /** The rollout's. */
  readonly advantage?: number;
  /** The conversation in which it is shown, of several. */
  readonly branch?: string;
  /** The URL points at this one. */
  readonly isTarget?: boolean;
  /** It stands for the same words in several rollouts, so all that is one rollout's own is left out. */
  readonly isShared?: boolean;
  /** The link to a record that it cites, if that is in view on a page other than its rollout's. */
  readonly linkNearby?: (id: string) => string | undefined;
}

type Panel = 'tokens' | 'tools' | 'fields';

export function Message({ shown, advantage, branch, isTarget = false, isShared, linkNearby }: MessageProps): VNode {
  const { record, kind, cites, isCited } = shown;
  const { id, role, num_output_tokens, num_input_tokens } = record;
  const { name, tool_call_id, tools } = metadataOf(record);
  const [panel, setPanel] = useState<Panel>();
  const element = useTarget(isTarget, place.params.find);
  const toggle = (which: Panel, label: string): VNode => (
    <Button
      label={label}
      class="link"
      aria-expanded={panel === which}
      onClick={() => setPanel(panel === which ? undefined : which)}
    />
  );
  const tokens = num_output_tokens
    ? counted(num_output_tokens, 'token')
    : num_input_tokens
      ? counted(num_input_tokens, 'input token')
      : (role === 'assistant' || kind === 'attached') && 'Tokens';
  const when =
    (kind === 'annotation' || kind === 'attached') && record.created_at ? ago(Date.parse(record.created_at)) : '';
  const names = [name, isShared ? '' : record.grader_id, when].map(asText).filter(Boolean).join(' · ');
  const linkTo = (at: string): string =>
    href('rollout', { id: record.rollout_id, branch, at, find: place.params.find });
  return (
    <article
      ref={element}
      class="message stack box"
      data-role={kind ? 'grader' : role}
      data-item
      tabIndex={-1}
      aria-current={isTarget}
    >
      <header>
        <a class="role clipped" href={linkTo(id)} title="Link to this message">
          {kind ?? role}
        </a>
        {names && (
          <small class="clipped">
            <Id text={names} />
          </small>
        )}
        {tool_call_id != null && (
          <small class="call-id clipped">
            <Id text={asText(tool_call_id)} />
          </small>
        )}
        {isCited && !isShared && <small class="cited">cited</small>}
        <span class="push">
          {Array.isArray(tools) && tools.length > 0 && toggle('tools', counted(tools.length, 'tool'))}
          {tokens && !isShared && toggle('tokens', tokens)}
          {!isShared && toggle('fields', 'Fields')}
        </span>
      </header>
      {shown.fault && !isShared && <small class="warning">{shown.fault}</small>}
      {panel === 'tokens' && <Tokens record={record} advantage={record.advantage ?? advantage} />}
      {panel === 'tools' && <Part label="Tools" text={json(tools)} mono />}
      {panel === 'fields' && <Part label="Fields" text={json(record)} mono />}
      <Unfolded.Provider value={isTarget && isCited}>
        <Body record={record} />
      </Unfolded.Provider>
      {cites.length > 0 && !isShared && <Citations cites={cites} linkTo={(at) => linkNearby?.(at) ?? linkTo(at)} />}
      {kind === 'annotation' && record.include_in_training && <small>Taken back into training.</small>}
      {!isShared && <Grades of={record} />}
      {shown.isOutranked && (
        <small class="warning">
          This reward does not count: one above outranks it, by its sequence_order or by being added later.
        </small>
      )}
    </article>
  );
}
