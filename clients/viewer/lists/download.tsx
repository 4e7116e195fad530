import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { Loaded } from '../parts/states.tsx';
import { saveFile } from '../save-file.ts';
import type { StoreReader } from '../store-reader.ts';
import { type Report, useLoad } from '../use-load.ts';
import type { ListQuery } from './paged-list.tsx';
import { csvLines, jsonLines, readAllRollouts } from './rollout-file.ts';

const FORMATS = { csv: csvLines, jsonl: jsonLines };
type Format = keyof typeof FORMATS;

/** Saves all of a table's rows, not only the page in view. */
export function Download({ query }: { query: ListQuery }): VNode {
  const [format, setFormat] = useState<Format>();
  const save = async (reader: StoreReader, report: Report<number>): Promise<number> => {
    if (!format) return 0;
    const rollouts = await readAllRollouts(reader, query, report);
    saveFile(`${reader.name}-rollouts.${format}`, FORMATS[format](rollouts).join(''));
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
          <Button
            key={one}
            label={one.toUpperCase()}
            onClick={() => (one === format ? saving.retry() : setFormat(one))}
          />
        ))}
      </div>
      {format && <Loaded from={{ ...saving, value: undefined, stop: () => setFormat(undefined) }} doing={doing} />}
    </>
  );
}
