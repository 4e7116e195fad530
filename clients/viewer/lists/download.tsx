import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../format.ts';
import { Loaded } from '../parts/states.tsx';
import { saveFile } from '../save-file.ts';
import { StoreReader } from '../store-reader.ts';
import { type Report, useLoad } from '../use-load.ts';
import { csvLines, jsonLines, readAllRollouts } from './rollout-file.ts';
import type { RolloutQuery } from './rollout-page.ts';

const FORMATS = { csv: csvLines, jsonl: jsonLines };
type Format = keyof typeof FORMATS;

/** Saves all of a table's rows, not only the page in view. */
export function Download({ store, query }: { store: string; query: RolloutQuery }): VNode {
  const [format, setFormat] = useState<Format>();
  const save = async (signal: AbortSignal, report: Report<number>): Promise<number> => {
    if (!format) return 0;
    const rollouts = await readAllRollouts(new StoreReader(store, signal), query, report);
    saveFile(`${store}-rollouts.${format}`, FORMATS[format](rollouts).join(''));
    setFormat(undefined);
    return rollouts.length;
  };
  const saving = useLoad(save, [format]);
  const doing = saving.value ? `Downloading, ${counted(saving.value, 'rollout')} so far` : 'Downloading';
  return (
    <>
      <div class="heading download">
        <small class="optional">Click a column to sort by it</small>
        <small class="push">Download every row</small>
        {(Object.keys(FORMATS) as Format[]).map((one) => (
          <button key={one} type="button" onClick={() => (one === format ? saving.retry() : setFormat(one))}>
            {one.toUpperCase()}
          </button>
        ))}
      </div>
      {format && <Loaded from={{ ...saving, value: undefined, stop: () => setFormat(undefined) }} doing={doing} />}
    </>
  );
}
