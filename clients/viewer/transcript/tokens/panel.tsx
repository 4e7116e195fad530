import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { count, decimal } from '../../format.ts';
import { Choice, Toggle } from '../../parts/controls.tsx';
import { Loaded } from '../../parts/states.tsx';
import { place } from '../../place.ts';
import type { RolloutRecord } from '../../store-reader.ts';
import { useLoad } from '../../use-load.ts';
import { readAttached, readValues } from './attached.ts';
import { attachedMeasure, type Measure, measuresOf } from './measures.ts';
import { TokenReader } from './reader.tsx';
import { readSeries, type Series, type Side } from './series.ts';
import { readTokenizer } from './tokenizer.ts';

const SIDES = { output: 'Output', input: 'Input' };
const FORMS = { text: 'Text', ids: 'Ids' };

interface TokensProps {
  readonly record: RolloutRecord;
  /** The whole rollout's. */
  readonly advantage?: number;
}

/** A record's tokens, as text if the store has a tokenizer. */
export function Tokens({ record, advantage }: TokensProps): VNode {
  const sides = useLoad((reader) => readSeries(reader, record.id), [record.id]);
  return (
    <div class="tokens stack">
      <Loaded from={sides}>
        {(found) =>
          found.output.length + found.input.length > 0 ? (
            <Sides record={record} sides={found} advantage={advantage} />
          ) : (
            <small>This record holds no list of tokens or logprobs, and no loss mask.</small>
          )
        }
      </Loaded>
    </div>
  );
}

function Sides({ record, sides, advantage }: TokensProps & { sides: Record<Side, Series> }): VNode {
  const tokenizer = useLoad(readTokenizer, []);
  const present = (['output', 'input'] as const).filter((one) => sides[one].length > 0);
  const [side, setSide] = useState(present[0] ?? 'output');
  const [label, setLabel] = useState('');
  const [form, setForm] = useState('text');
  const [wantsGap, setWantsGap] = useState(false);
  const series = sides[side];
  const measures = useMemo(() => measuresOf(series, side === 'output' ? advantage : undefined), [series, advantage]);
  const attached = useLoad((reader) => readAttached(reader, record), [record.id]);
  const offered = attached.value?.[side];
  const names = [...new Set([...measures.map((one) => one.label), ...(offered?.keys() ?? [])])];
  const name = names.includes(label) ? label : measures[0]?.label;
  const layers = offered?.get(name ?? '');
  const values = useLoad(
    async (reader) => (layers ? readValues(reader, layers) : null),
    [record.id, side, layers && name],
  );
  const isGap = wantsGap && series.logprobs.length > 0;
  const measure = useMemo(
    () =>
      values.value ? attachedMeasure(series, label, values.value, isGap) : measures.find((one) => one.label === name),
    [measures, name, values.value, isGap],
  );
  const sideNames = Object.fromEntries(present.map((one) => [one, `${SIDES[one]} ${count(sides[one].length)}`]));
  const labels = Object.fromEntries(names.map((one) => [one, one]));
  const hasText = tokenizer.value && series.ids.length > 0;
  return (
    <>
      <div class="row">
        <Choice options={sideNames} chosen={side} to={(one) => () => setSide(one as Side)} />
        {names.length > 0 && <Choice options={labels} chosen={name} to={(one) => () => setLabel(one)} />}
        {layers && series.logprobs.length > 0 && (
          <Toggle label="Gap to logprob" defaultChecked={wantsGap} onChange={() => setWantsGap(!wantsGap)} />
        )}
        {hasText && <Choice options={FORMS} chosen={form} to={(one) => () => setForm(one)} />}
      </div>
      {layers && <Loaded from={values} />}
      <TokenReader
        key={side}
        series={series}
        measure={measure}
        tokenizer={(form === 'text' && tokenizer.value) || null}
      />
      <Legend series={series} measure={measure} />
      <Loaded from={attached}>
        {({ misfits }) =>
          misfits.map((text) => (
            <small key={text} class="misfit">
              {text}
            </small>
          ))
        }
      </Loaded>
      {series.ids.length > 0 && (
        <Loaded from={tokenizer}>
          {(found) =>
            !found && (
              <small>
                These are ids. To read them as text, run{' '}
                <code>rollout-store tokenizer {place.store} tokenizer.json</code>
              </small>
            )
          }
        </Loaded>
      )}
    </>
  );
}

function Legend({ series, measure }: { series: Series; measure: Measure | undefined }): VNode {
  return (
    <small class="token-legend row">
      {measure && (
        <span>
          {decimal(-measure.full)} <i class={measure.isSigned ? 'ramp signed' : 'ramp'} />{' '}
          {measure.isSigned ? decimal(measure.full) : 0}
        </span>
      )}
      {series.mask.includes(0) && <span class="masked">not in the loss</span>}
      <span class="push optional">
        <kbd>←</kbd> <kbd>→</kbd> move · <kbd>l</kbd> next least likely
      </span>
    </small>
  );
}
