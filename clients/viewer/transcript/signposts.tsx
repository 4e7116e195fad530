// The ways through an episode: to its other conversations, and to where its context broke.

import type { VNode } from 'preact';
import { count, counted } from '../format.ts';
import { Choice } from '../parts/controls.tsx';
import { changed, go } from '../place.ts';
import type { Branch, Outline } from './outline.ts';
import type { Parting } from './use-breaks.ts';

const linkTo = (at: string | undefined, branch: string | undefined): string => changed({ branch, at, page: null });

interface SignpostsProps {
  readonly outline: Outline;
  readonly branch: Branch | undefined;
  /** The messages of this conversation at which its context broke. */
  readonly broken: readonly string[];
}

export function Signposts({ outline: { entries, branches }, branch, broken }: SignpostsProps): VNode | null {
  const orphans = entries.filter(({ fault }) => fault);
  if (!branch && broken.length + orphans.length === 0) return null;
  return (
    <nav class="signposts row" aria-label="Episode">
      {branch && (
        <select
          aria-label="Conversation"
          value={branch.id}
          // With no page, a search would lead back to its first match.
          onChange={({ currentTarget }) => go(changed({ branch: currentTarget.value, at: null, page: 1 }))}
        >
          {branches.map(({ id, shared, messages }, nth) => (
            <option key={id} value={id}>
              Conversation {nth + 1} of {branches.length}: {counted(messages.length, 'message')}
              {shared > 0 && `, forks after ${count(shared)}`}
            </option>
          ))}
        </select>
      )}
      {broken.length > 0 && (
        <a href={linkTo(broken[0], branch?.id)}>The context broke {counted(broken.length, 'time')}</a>
      )}
      {orphans.length > 0 && (
        <a class="warning" href={linkTo(orphans[0]?.id, branch?.id)}>
          {counted(orphans.length, 'record')} with a bad parent
        </a>
      )}
    </nav>
  );
}

/** Above a message that has others in its place. */
export function Fork({ choices, chosen }: { choices: readonly string[]; chosen: string }): VNode | null {
  if (choices.length < 2) return null;
  return (
    <nav class="fork line" aria-label="Fork">
      <small>Branch</small>
      <Choice
        options={Object.fromEntries(choices.map((_, nth) => [nth, count(nth + 1)]))}
        chosen={String(choices.indexOf(chosen))}
        to={(nth) => linkTo(choices[Number(nth)], choices[Number(nth)])}
      />
    </nav>
  );
}

export function BreakMark({ parting, branch }: { parting: Parting | undefined; branch: Branch | undefined }): VNode {
  return (
    <p class="break notice">
      <b>The context broke here.</b>{' '}
      {parting && (
        <>
          This prompt keeps {count(parting.kept)} of the {counted(parting.length, 'token')} so far, and parts at{' '}
          <a href={linkTo(parting.id, branch?.id)}>
            {parting.side} token {count(parting.index)} of an earlier message
          </a>
          .
        </>
      )}
    </p>
  );
}
