import type { ComponentChildren, JSX, VNode } from 'preact';
import { changed, FIRST_PAGE, type Place } from '../place.ts';

interface ChoiceProps {
  readonly place: Place;
  readonly param: string;
  /** Labels by value. The first is the default. */
  readonly options: Readonly<Record<string, string>>;
  /** The default, if it is not the first. */
  readonly fallback?: string;
}

export function Choice({ place, param, options, fallback = Object.keys(options)[0] }: ChoiceProps): VNode {
  const chosen = place.params[param] ?? fallback;
  return (
    <div class="choice wrap">
      {Object.entries(options).map(([value, label]) => (
        <a
          key={value}
          href={changed(place, { ...FIRST_PAGE, [param]: value === fallback ? null : value })}
          aria-current={value === chosen}
        >
          {label}
        </a>
      ))}
    </div>
  );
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
