import type { VNode } from 'preact';
import type { Rollout, Where } from '../../../lib/shapes/reads.ts';
import { count, decimal } from '../format.ts';
import { NoMatch } from '../parts/filter.tsx';
import { CursorPager, OffsetPager } from '../parts/pager.tsx';
import { Loaded } from '../parts/states.tsx';
import { href, type Place } from '../place.ts';
import { isEmpty, withinStep } from '../selection.ts';
import { useRead } from '../use-read.ts';
import { Download } from './download.tsx';
import { soughtBy } from './excerpt.ts';
import { NameCell } from './name-cell.tsx';
import { cellOf, numberColumnsOf } from './rollout-columns.ts';
import { type Hit, loadRolloutPage, ROLLOUTS_PER_PAGE, type RolloutPage } from './rollout-page.ts';
import { SortHeader } from './sort-header.tsx';

/** The rollouts that `where` picks, a row each. If it tests their records, a row also shows the first that passed. */
export function RolloutList({ place, where }: { place: Place; where: Where }): VNode {
  const { sort_by: order, page: number, from } = place.params;
  const query = { where, filters: withinStep(place), order };
  const page = useRead<RolloutPage>(
    ({ reader }) => loadRolloutPage(reader, query, place),
    ['rollouts', query, order ? number : from],
    { mayReadAll: isEmpty(query.filters) && (order !== undefined || !isEmpty(where)) },
  );
  return (
    <Loaded from={page} doing={where.any ? 'Searching' : order ? 'Sorting' : 'Reading'}>
      {({ rows, next }) =>
        rows.length === 0 ? (
          <NoMatch place={place} where={where} />
        ) : (
          <>
            <Download key={JSON.stringify(query)} store={place.store} query={query} />
            <RolloutTable place={place} where={where} rows={rows} />
            {order ? (
              <OffsetPager place={place} size={ROLLOUTS_PER_PAGE} hasMore={next !== undefined} />
            ) : (
              <CursorPager place={place} next={next} />
            )}
          </>
        )
      }
    </Loaded>
  );
}

function RolloutTable({ place, where, rows }: RolloutPage & { place: Place; where: Where }): VNode {
  const rollouts = rows.map(({ rollout }) => rollout);
  const columns = numberColumnsOf(rollouts, place.params.sort_by);
  const hasEndings = rollouts.some(
    (one) => one.stop_reason !== undefined || one.include_in_training === false || one.done === false,
  );
  const sought = soughtBy(where.any);
  // `regex` is of `q` too, so a search that is not this one stays behind.
  const find = sought && {
    find: sought.text,
    regex: sought.isRegex ? 1 : null,
    ...(sought.text !== place.params.q && { q: null }),
  };
  const opening = (id: string, hit?: Hit): string => href(place.store, 'rollout', { id, at: hit?.id, ...find });
  return (
    <div class="table dense">
      <table>
        <thead>
          <tr>
            <th>Rollout</th>
            {where.any && <th class="fill">First match</th>}
            {columns.map(([column, label]) => (
              <SortHeader key={column} place={place} param="sort_by" column={column} label={label} />
            ))}
            {hasEndings && <th>Stop</th>}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ rollout, hit }) => (
            <tr key={rollout.rollout_id}>
              <NameCell
                to={opening(rollout.rollout_id, hit)}
                name={rollout.rollout_id}
                notes={[rollout.dataset, rollout.problem_id !== rollout.rollout_id && rollout.problem_id]}
              />
              {where.any && <td class="fill">{hit && <Match hit={hit} />}</td>}
              {columns.map(([column]) => (
                <NumberCell key={column} rollout={rollout} column={column} />
              ))}
              {hasEndings && (
                <td class="ending">
                  {rollout.stop_reason}
                  {rollout.done === false && <small>under way</small>}
                  {rollout.include_in_training === false && <small class="warning">excluded</small>}
                </td>
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function NumberCell({ rollout, column }: { rollout: Rollout; column: string }): VNode {
  const value = cellOf(rollout, column) as number | string | undefined;
  if (column === 'policy_version' || column === 'created_at') return <td class="number">{value ?? decimal(value)}</td>;
  const text = column.startsWith('num_') && value !== undefined ? count(Number(value)) : decimal(value);
  const isOdd = value !== undefined && !Number.isFinite(Number(value));
  return <td class={isOdd ? 'number warning' : 'number'}>{column === 'reward' ? <b>{text}</b> : text}</td>;
}

const Match = ({ hit: { role, before, found, after, others } }: { hit: Hit }): VNode => (
  <>
    <small>
      <span class="role" data-role={role}>
        {role}
      </span>
      {others > 0 && ` and ${count(others)} more`}
    </small>
    <div class="excerpt">
      {before}
      {found && <mark>{found}</mark>}
      {after}
    </div>
  </>
);
