import type { Progress } from '../progress.ts';

/** Under npx, one Ctrl-C comes twice: from the terminal, and passed on by npm. */
const ECHO_MS = 500;

/** The first signal ends a scan in good order. A second ends the process, which leaves the unsent answers in the spool. */
export function stopSignal(progress: Progress): AbortSignal {
  const stop = new AbortController();
  let firstMs = 0;
  const onSignal = (): void => {
    if (stop.signal.aborted) {
      if (Date.now() - firstMs > ECHO_MS) process.exit(1);
      return;
    }
    firstMs = Date.now();
    progress.warn('Waiting for the answers that are under way. Press Ctrl-C again to give them up.');
    stop.abort();
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  return stop.signal;
}
