import { messageOf, RolloutStoreError } from '../base/errors.ts';

/** Lance reports every failure as text, and words it differently while it connects. */
export function explain(cause: unknown, action: string): RolloutStoreError {
  if (cause instanceof RolloutStoreError) return cause;
  const text = messageOf(cause);
  if (/No space left|quota exceeded/i.test(text)) {
    return new RolloutStoreError(
      'OVERLOADED',
      `Could not ${action}: the disk is full. Free some space and try again.`,
      { cause },
    );
  }
  const isTransient =
    /error sending request|timed out|HTTP ?error|body error|too many open files|status( code)?: (5\d\d|429)|ExpiredToken/i.test(
      text,
    );
  const lastingCure = /status( code)?: 40[013]/.test(text)
    ? 'Check the AWS credentials and region, and that they may read the bucket.'
    : 'Run verify on the store, and repair if it finds damage.';
  const cure = isTransient ? 'Send again.' : lastingCure;
  return new RolloutStoreError(
    isTransient ? 'OVERLOADED' : 'INTERNAL',
    `Could not ${action} (${text.slice(0, 300)}). ${cure}`,
    { cause },
  );
}
