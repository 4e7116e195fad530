import { Fragment, type VNode } from 'preact';
import type { Rollout } from '../../../lib/shapes/reads.ts';
import { counted } from '../format.ts';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Loaded } from '../parts/states.tsx';
import { changed, place } from '../place.ts';
import { useLoad } from '../use-load.ts';
import { useRead } from '../use-read.ts';
import { branchTo, choicesAt, entriesOn } from './branches.ts';
import { FindBar } from './find-bar.tsx';
import { Message } from './message.tsx';
import type { Entry, Outline } from './outline.ts';
import { readHits, readMessages } from './reads.ts';
import { searchOf } from './search.ts';
import { BreakMark, Fork, Signposts } from './signposts.tsx';
import { useBreaks } from './use-breaks.ts';

const PAGE_SIZE = 50;

/** One of a rollout's conversations, a page at a time. */
export function Transcript({ row, outline }: { row: Rollout; outline: Outline }): VNode {
  const { params } = place;
  const { entries } = outline;
  const search = searchOf();
  const found = useRead((reader) => readHits(reader, row.rollout_id, search), ['hits', row.rollout_id, search]);
  const hitIds = new Set(found.value);
  const hits = entries.flatMap(({ id }, index) => (hitIds.has(id) ? index : []));
  const linked = entries.findIndex(({ id }) => id === params.at);
  const at = linked >= 0 || params.page ? linked : (hits[0] ?? -1);
  const target = entries[at];
  const branch = branchTo(outline, params.branch, target);
  const keeping = { branch: branch?.id };
  const own = entriesOn(outline, branch);
  const isFolded = ({ kind }: Entry): boolean => kind === 'attached' && target?.kind !== 'attached' && !params.attached;
  const [folded, listed] = [own.filter(isFolded), own.filter((entry) => !isFolded(entry))];
  const targetPage = Math.floor(listed.indexOf(target as Entry) / PAGE_SIZE) + 1;
  const page = pageOf(listed, PAGE_SIZE, params.page ?? targetPage);
  const messages = useLoad(
    (reader) => readMessages(reader, page.items),
    [row.rollout_id, row.created_at, branch?.id, page.number],
    { stamp: JSON.stringify(page.items) },
  );
  const { breaks, trace } = useBreaks(row, own);
  return (
    <>
      <FindBar entries={entries} hits={found.value && hits} at={at} branch={branch?.id} />
      {search.text && <Loaded from={found} doing="Searching" />}
      <Signposts outline={outline} branch={branch} broken={[...breaks.keys()]} />
      {trace.error && <Loaded from={trace} />}
      <Pager page={page} keeping={keeping} />
      <Loaded from={messages}>
        {(loaded) => (
          <>
            <section class="transcript stack" aria-label="Transcript">
              {loaded.map((shown) => (
                <Fragment key={shown.position}>
                  {branch && <Fork choices={choicesAt(outline, branch, shown.id)} chosen={shown.id} />}
                  {breaks.has(shown.id) && <BreakMark parting={breaks.get(shown.id)} branch={branch} />}
                  <Message
                    shown={shown}
                    advantage={row.advantage}
                    branch={branch?.id}
                    isTarget={shown.id === target?.id}
                  />
                </Fragment>
              ))}
            </section>
            {folded.length > 0 && (
              <a class="attached" href={changed({ ...keeping, attached: 1, at: folded[0]?.id, page: null })}>
                Show {counted(folded.length, 'record')} of attached numbers
              </a>
            )}
            <Pager page={page} keeping={keeping} />
          </>
        )}
      </Loaded>
    </>
  );
}
