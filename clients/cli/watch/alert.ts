import { cell, counted } from '../terminal.ts';
import type { Condition, Reading } from './condition.ts';

export interface Alert {
  readonly kind: 'condition' | 'stalled';
  readonly store: string;
  /** For people. */
  readonly text: string;
  readonly [detail: string]: unknown;
}

export interface Duration {
  readonly ms: number;
  /** As it was typed. */
  readonly text: string;
}

export function conditionAlert(store: string, { text: when }: Condition, { step, values, rollouts }: Reading): Alert {
  const said = Object.entries(values).map(([name, value]) => `${name} is ${cell(value)}`);
  const text = `${store}: ${when} holds from step ${step}, where ${said.join(' and ')}, over ${counted(rollouts, 'rollout')}.`;
  return { kind: 'condition', store, when, step, values, rollouts, text };
}

export function stalledAlert(store: string, after: Duration, isDown: boolean): Alert {
  const text = isDown
    ? `${store}: no new rollout has been seen for ${after.text}, and the service does not answer.`
    : `${store}: no rollout has come for ${after.text}.`;
  return { kind: 'stalled', store, text };
}
