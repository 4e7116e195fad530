import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { messageOf } from '../../../lib/base/errors.ts';
import type { StoreInfo } from '../../../lib/shapes/store.ts';
import { count, counted } from '../format.ts';
import { Button, Toggle } from '../parts/controls.tsx';
import { useLoad } from '../use-load.ts';
import { type Setting, settingsOf } from './settings.ts';

const ROWS_AT_ONCE = 200;
const LONGEST_SHOWN = 120;

type Run = Pick<StoreInfo, 'name' | 'tags' | 'config'>;

/** How the runs' configs differ or, of one run, its config. Nothing, if no run has a config or a tag. */
export function SettingsDiff({ names }: { names: readonly string[] }): VNode {
  // A run that cannot be read must not take the others' settings with it.
  const read = useLoad((reader) => Promise.allSettled(names.map((name) => reader.of(name).get<Run>(''))), names);
  const runs = useMemo(() => read.value?.flatMap((one) => (one.status === 'fulfilled' ? one.value : [])), [read.value]);
  return (
    <>
      {read.value?.map(
        (one, nth) =>
          one.status === 'rejected' && (
            <p key={names[nth]} class="note">
              No settings of {names[nth]}: {messageOf(one.reason)}
            </p>
          ),
      )}
      {runs?.some(({ tags, config }) => tags.length > 0 || config != null) && (
        <Settings key={names.join()} runs={runs} />
      )}
    </>
  );
}

function Settings({ runs }: { runs: readonly Run[] }): VNode {
  const all = useMemo(() => settingsOf(runs.map(({ config }) => config)), [runs]);
  const [search, setSearch] = useState('');
  const [showsEqual, setShowsEqual] = useState(false);
  const [most, setMost] = useState(ROWS_AT_ONCE);
  const [isComparing, differing] = [runs.length > 1, all.filter(({ differs }) => differs)];
  const matches = ({ path, values }: Setting): boolean =>
    [path, ...values].some((text) => text?.toLowerCase().includes(search.toLowerCase()));
  const rows = (isComparing && !showsEqual ? differing : all).filter(matches);
  return (
    <details class="settings card" open={isComparing}>
      <summary>
        <h2>
          Settings{' '}
          <small>
            {isComparing ? `${count(differing.length)} of ${count(all.length)} differ` : counted(all.length, 'value')}
          </small>
        </h2>
      </summary>
      <div class="filters row">
        <input
          type="search"
          aria-label="Find a setting"
          placeholder="Find a setting"
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        />
        {isComparing && (
          <Toggle label="Equal ones too" onChange={({ currentTarget }) => setShowsEqual(currentTarget.checked)} />
        )}
      </div>
      <div class="table">
        <table>
          <thead>
            <tr>
              <th>Setting</th>
              {runs.map(({ name, tags }) => (
                <th key={name}>
                  <b>{name}</b>
                  <div class="run-tags wrap">
                    {tags.map((tag) => (
                      <span key={tag}>{tag}</span>
                    ))}
                  </div>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, most).map(({ path, values }) => (
              <tr key={path}>
                <td class="mono">{path}</td>
                {values.map((value, nth) => (
                  <td key={runs[nth]?.name} class={value === values[0] ? 'mono' : 'mono differs'}>
                    <Value json={value} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > most && (
        <Button label={`Show more of ${count(rows.length)}`} onClick={() => setMost(most + ROWS_AT_ONCE)} />
      )}
    </details>
  );
}

function Value({ json }: { json: string | undefined }): VNode {
  const [isWhole, setIsWhole] = useState(false);
  if (json === undefined) return <span class="muted">not set</span>;
  if (isWhole || json.length <= LONGEST_SHOWN) return <>{json}</>;
  return (
    <>
      {json.slice(0, LONGEST_SHOWN)}… <Button class="link" label="Show all" onClick={() => setIsWhole(true)} />
    </>
  );
}
