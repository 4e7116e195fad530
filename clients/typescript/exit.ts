// Work that must be done before the process ends, also by `process.exit()` or an uncaught exception.

const jobs = new Set<() => void>();
let isListening = false;
let isExiting = false;

/** Call it before the exit begins: a listener that is added during it is never called. */
export function listenForExit(): void {
  if (isListening) return;
  isListening = true;
  process.on('exit', () => {
    isExiting = true;
    for (const job of jobs) job();
  });
}

/** The job must be synchronous. During the exit it runs at once. */
export function atExit(job: () => void): void {
  if (isExiting) job();
  else jobs.add(job);
}

export const notAtExit = (job: () => void): void => void jobs.delete(job);
