import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { count, decimal } from '../../format.ts';
import { Choice } from '../../parts/controls.tsx';
import { Loaded } from '../../parts/states.tsx';
import { place } from '../../place.ts';
import { useLoad } from '../../use-load.ts';
import { type Measure, measuresOf } from './measures.ts';
import { TokenReader } from './reader.tsx';
import { readSeries, type Series, type Side } from './series.ts';
import { readTokenizer } from './tokenizer.ts';

const SIDES = { output: 'Output', input: 'Input' };
const FORMS = { text: 'Text', ids: 'Ids' };

/** A record's tokens, as text if the store has a tokenizer. `advantage` is the whole rollout's. */
export function Tokens({ id, advantage }: { id: string; advantage?: number }): VNode {
  const sides = useLoad((reader) => readSeries(reader, id), [id]);
  return (
    <div class="tokens stack">
      <Loaded from={sides}>
        {(found) =>
          found.output.length + found.input.length > 0 ? (
            <Sides sides={found} advantage={advantage} />
          ) : (
            <small>This record holds no list of tokens or logprobs, and no loss mask.</small>
          )
        }
      </Loaded>
    </div>
  );
}

function Sides({ sides, advantage }: { sides: Record<Side, Series>; advantage?: number }): VNode {
  const tokenizer = useLoad(readTokenizer, []);
  const present = (['output', 'input'] as const).filter((one) => sides[one].length > 0);
  const [side, setSide] = useState(present[0] ?? 'output');
  const [label, setLabel] = useState('');
  const [form, setForm] = useState('text');
  const series = sides[side];
  const measures = useMemo(() => measuresOf(series, side === 'output' ? advantage : undefined), [series, advantage]);
  const measure = measures.find((one) => one.label === label) ?? measures[0];
  const sideNames = Object.fromEntries(present.map((one) => [one, `${SIDES[one]} ${count(sides[one].length)}`]));
  const labels = Object.fromEntries(measures.map((one) => [one.label, one.label]));
  const hasText = tokenizer.value && series.ids.length > 0;
  return (
    <>
      <div class="row">
        <Choice options={sideNames} chosen={side} to={(one) => () => setSide(one as Side)} />
        {measure && <Choice options={labels} chosen={measure.label} to={(one) => () => setLabel(one)} />}
        {hasText && <Choice options={FORMS} chosen={form} to={(one) => () => setForm(one)} />}
      </div>
      <TokenReader
        key={side}
        series={series}
        measure={measure}
        tokenizer={(form === 'text' && tokenizer.value) || null}
      />
      <Legend series={series} measure={measure} />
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
