import { cell, counted, table, visible } from '../terminal.ts';
import type { Compared } from './comparison.ts';
import type { ScanResult, Tally } from './result.ts';

const STOPS = { max_tokens: 'Stopped at --max-tokens', signal: 'Stopped', error: 'Stopped by an error' };

const percent = (share: number | null): string => `${((share ?? 0) * 100).toFixed(1)}%`;
const short = (value: number | null | undefined): string => (typeof value === 'number' ? value.toPrecision(3) : '-');

const rate = ({ answered, flagged, mean }: Tally): string =>
  flagged === undefined
    ? `mean ${short(mean)} of ${counted(answered, 'answer')}`
    : `${flagged.toLocaleString('en-US')} yes of ${counted(answered, 'answer')} (${percent(mean)})`;

export const describeProgress = (tally: Tally): string =>
  `${rate(tally)}, ${tally.failed} failed, ${counted(tally.input_tokens + tally.output_tokens, 'token')}`;

export function describeScan(result: ScanResult): string {
  const { name, asked, failed, unusable, input_tokens, output_tokens, comparison, stopped } = result;
  const remarks: [count: number, remark: string][] = [
    [result.read_in_parts, 'read in parts'],
    [result.excluded, 'excluded from training'],
    [unusable, 'failed with an unusable reply; --retry-failed asks again'],
    [failed - unusable, 'failed with no reply; the next run asks again'],
    [result.under_way, 'skipped, as still under way'],
    [result.no_text, 'skipped, with no reply as text'],
    [result.labelled_by_others, `skipped, since metrics.${name} is a person's or a trainer's`],
    [result.withdrawn, 'no longer labelled by an earlier question; running that one again restores them'],
  ];
  return visible(
    [
      `metrics.${name}: ${result.answered > 0 ? rate(result) : 'no answers'}.`,
      `Asked about ${counted(asked, 'rollout')}, for ${counted(input_tokens, 'token')} in and ${output_tokens.toLocaleString('en-US')} out.`,
      ...remarks.filter(([count]) => count > 0).map(([count, remark]) => `${counted(count, 'rollout')} ${remark}.`),
      ...(comparison ? ['', ...describeComparison(comparison)] : []),
      ...(stopped ? [`${STOPS[stopped]}. The same command goes on from here.`] : []),
    ].join('\n'),
  );
}

function* describeComparison(compared: Compared): Generator<string> {
  const { metric, rollouts, agreement, both, scan_only, label_only, neither, disagreements } = compared;
  if (rollouts === 0) {
    yield `No rollout that has an answer has metrics.${metric}.`;
    return;
  }
  yield `It agrees with metrics.${metric} on ${percent(agreement)} of ${counted(rollouts, 'rollout')}.`;
  yield both === undefined
    ? `The mean absolute difference is ${short(compared.mean_absolute_difference)}.`
    : `Yes from both: ${both}, the scan alone: ${scan_only}, ${cell(metric)} alone: ${label_only}, neither: ${neither}. ` +
      `Cohen's kappa is ${short(compared.kappa)}.`;
  if (disagreements.length > 0)
    yield table(['rollout_id', 'step', 'label', 'answer', 'reason'], disagreements, ['rollout_id']);
  const unlisted = compared.disagreement_count - disagreements.length;
  if (unlisted > 0) yield `They also disagree on ${counted(unlisted, 'more rollout')}.`;
}
