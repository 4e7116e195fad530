import type { VNode } from 'preact';
import { count } from '../format.ts';
import { asOfIn, href, place } from '../place.ts';
import { useWatch } from '../watch.tsx';

/** Stands above every view that is not of the store as it is now. */
export function EarlierVersion(): VNode | null {
  const { rewinds } = useWatch().counts;
  const asOf = asOfIn(place.store);
  if (asOf === undefined) return null;
  const attempt = rewinds.findIndex(({ version }) => version === asOf);
  return (
    <div class="notice earlier line">
      <span>
        {attempt < 0 ? `This is version ${count(asOf)}.` : `This is abandoned attempt ${attempt}, as it ended.`} It
        cannot be annotated.
      </span>
      <a class="button" href={href('', { as_of: null })}>
        Back to the run
      </a>
    </div>
  );
}
