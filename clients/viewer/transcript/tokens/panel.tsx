import type { Tokenizer } from '@huggingface/tokenizers';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { count, decimal } from '../../format.ts';
import { Loaded } from '../../parts/states.tsx';
import { StoreReader } from '../../store-reader.ts';
import { type Loading, useLoad } from '../../use-load.ts';
import { type Measure, measuresOf } from './measures.ts';
import { TokenReader } from './reader.tsx';
import { type Series, type Side, seriesOf, TOKEN_COLUMNS } from './series.ts';
import { readTokenizer } from './tokenizer.ts';

interface TokensProps {
  readonly store: string;
  readonly id: string;
  /** The whole rollout's. */
  readonly advantage: number | undefined;
}

/** A record's tokens, as text if the store has a tokenizer. */
export function Tokens({ store, id, advantage }: TokensProps): VNode {
  const sides = useLoad(
    async (signal) => {
      const record = await new StoreReader(store, signal).record(id, TOKEN_COLUMNS);
      return record && seriesOf(record);
    },
    [id],
  );
  const tokenizer = useLoad((signal) => readTokenizer(store, signal), []);
  return (
    <div class="tokens stack">
      <Loaded from={sides}>
        {(found) =>
          found && found.output.length + found.input.length > 0 ? (
            <Sides store={store} sides={found} advantage={advantage} tokenizer={tokenizer} />
          ) : (
            <small>This record holds no list of tokens or logprobs, and no loss mask.</small>
          )
        }
      </Loaded>
    </div>
  );
}

interface SidesProps extends Omit<TokensProps, 'id'> {
  readonly sides: Record<Side, Series>;
  readonly tokenizer: Loading<Tokenizer | null>;
}

function Sides({ store, sides, advantage, tokenizer }: SidesProps): VNode {
  const present = (['output', 'input'] as const).filter((one) => sides[one].length > 0);
  const [side, setSide] = useState(present[0] ?? 'output');
  const [label, setLabel] = useState('');
  const [form, setForm] = useState('Text');
  const series = sides[side];
  const measures = useMemo(() => measuresOf(series, side === 'output' ? advantage : undefined), [series, advantage]);
  const measure = measures.find((one) => one.label === label) ?? measures[0];
  const sideName = (one: Side): string => `${one === 'output' ? 'Output' : 'Input'} ${count(sides[one].length)}`;
  return (
    <>
      <div class="token-controls row">
        <Switch options={present} name={sideName} value={side} set={setSide} />
        {measure && <Switch options={measures.map((one) => one.label)} value={measure.label} set={setLabel} />}
        {tokenizer.value && series.ids.length > 0 && <Switch options={['Text', 'Ids']} value={form} set={setForm} />}
      </div>
      <TokenReader
        key={side}
        series={series}
        measure={measure}
        tokenizer={(form === 'Text' && tokenizer.value) || null}
      />
      <Legend series={series} measure={measure} />
      {series.ids.length > 0 && (
        <Loaded from={tokenizer}>
          {(found) =>
            !found && (
              <small>
                These are ids. To read them as text, run <code>rollout-store tokenizer {store} tokenizer.json</code>
              </small>
            )
          }
        </Loaded>
      )}
    </>
  );
}

interface SwitchProps<T> {
  readonly options: readonly T[];
  readonly name?: (option: T) => string;
  readonly value: T;
  readonly set: (option: T) => void;
}

function Switch<T extends string>({ options, name = String, value, set }: SwitchProps<T>): VNode {
  return (
    <div class="choice wrap">
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => set(option)}>
          {name(option)}
        </button>
      ))}
    </div>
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
