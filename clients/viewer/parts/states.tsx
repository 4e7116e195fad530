import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { clock, duration, percent } from '../format.ts';
import type { Loading, Progress } from '../use-load.ts';
import { Button } from './controls.tsx';

/** A refresh that is quicker than this goes unnoticed. */
const QUIET_MS = 2000;

interface LoadedProps<T> {
  readonly from: Loading<T>;
  /** Such as "Searching", for a load that may take long. It then shows its progress, and can be stopped. */
  readonly doing?: string;
  readonly children?: (value: T) => ComponentChildren;
}

/** Shows what `children` make of a load, and says so whenever that is not all of the store as it is now. */
export function Loaded<T>({ from, doing, children }: LoadedProps<T>): VNode {
  const { value, readAt, error, progress, isStopped, isStale, retry, stop } = from;
  const shown =
    readAt !== undefined ? `What is shown is from ${clock(readAt)}.` : value !== undefined && 'Only a part is shown.';
  return (
    <>
      {error && (
        <Failure retry={retry}>
          {error.message} {shown}
        </Failure>
      )}
      {doing && progress && <ProgressBar doing={doing} {...progress} stop={stop} />}
      {!doing && value === undefined && !error && (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
      {(isStopped || isStale) && (
        <div class="notice line" role="status">
          <span>
            {isStopped ? 'Stopped.' : 'The store has changed.'} {shown}
          </span>
          <Button label="Read again" onClick={retry} />
        </div>
      )}
      {value !== undefined && children?.(value)}
    </>
  );
}

function ProgressBar({
  doing,
  beganAt,
  share,
  isUnasked,
  stop,
}: Progress & { doing: string; stop(): void }): VNode | null {
  const [now, setNow] = useState(beganAt);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  if (isUnasked && now - beganAt < QUIET_MS) return null;
  return (
    <div class="notice progress line">
      <span role="status">{doing}…</span>
      <progress key={share === undefined} aria-label={doing} value={share} />
      <small>
        {share !== undefined && `${percent(share)} · `}
        {duration(now - beganAt)}
      </small>
      <Button label="Stop" onClick={stop} />
    </div>
  );
}

export const Failure = ({ retry, children }: { retry?: () => void; children: ComponentChildren }): VNode => (
  <div class="error line" role="alert">
    <span>{children}</span>
    {retry && <Button label="Try again" onClick={retry} />}
  </div>
);

export const Empty = ({ children }: { children: ComponentChildren }): VNode => <div class="empty">{children}</div>;
