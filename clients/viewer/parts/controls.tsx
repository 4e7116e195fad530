import type { ComponentChildren, JSX, VNode } from 'preact';
import { place, restarted } from '../place.ts';

interface ChoiceProps {
  /** Labels by value. */
  readonly options: Readonly<Record<string, string>>;
  readonly chosen: string | undefined;
  /** Where an option leads, or else what it does. */
  readonly to: (value: string) => string | (() => void);
}

export function Choice({ options, chosen, to }: ChoiceProps): VNode {
  return (
    <div class="choice wrap">
      {Object.entries(options).map(([value, label]) => {
        const target = to(value);
        return typeof target === 'string' ? (
          <a key={value} href={target} aria-current={value === chosen}>
            {label}
          </a>
        ) : (
          <Button key={value} label={label} aria-pressed={value === chosen} onClick={target} />
        );
      })}
    </div>
  );
}

/** A choice that the URL holds as `param`, unless it is the default. One that is not on offer counts as that. */
export function choiceIn(
  param: string,
  options: ChoiceProps['options'],
  fallback = Object.keys(options)[0],
): ChoiceProps {
  const chosen = Object.keys(options).find((value) => value === place.params[param]) ?? fallback;
  return { options, chosen, to: (value) => restarted({ [param]: value === fallback ? null : value }) };
}

/** Labelled values on one line. Unset ones are left out. */
export function Facts({ of }: { of: Readonly<Record<string, ComponentChildren>> }): VNode {
  return (
    <dl class="facts wrap">
      {Object.entries(of)
        .filter(([, value]) => value != null && value !== false)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export const Button = ({ label, ...button }: JSX.IntrinsicElements['button'] & { readonly label: string }): VNode => (
  <button type="button" {...button}>
    {label}
  </button>
);

type InputProps = JSX.IntrinsicElements['input'] & { readonly label: string };

/** A box for a search or a filter. The key `/` enters the first on the page. */
export const SearchBox = ({ label, placeholder = label, ...input }: InputProps): VNode => (
  <input aria-label={label} placeholder={placeholder} autocomplete="off" spellcheck={false} data-key="/" {...input} />
);

export const Toggle = ({
  label,
  ...input
}: Pick<InputProps, 'label' | 'name' | 'defaultChecked' | 'onChange'>): VNode => (
  <label class="toggle line">
    <input type="checkbox" value="1" {...input} />
    {label}
  </label>
);
