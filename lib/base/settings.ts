import { invalid, quote } from './errors.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Settings {
  readonly storageUri: string;
  readonly flushIntervalSecs: number;
  readonly cleanupIntervalSecs: number;
  readonly mergeAfterGenerations: number;
  readonly gcGraceSecs: number;
  /** A function's. Elsewhere it is the machine's, or the container's. */
  readonly memoryBytes?: number;
}

/** The longest interval that a Node timer can hold. */
const MAX_SECS = 2_147_483;

export const DEFAULT_SETTINGS: Settings = {
  storageUri: './data',
  flushIntervalSecs: 30,
  cleanupIntervalSecs: 300,
  mergeAfterGenerations: 16,
  gcGraceSecs: 1200,
};

export function readSettings(env: Environment): Settings {
  const defaults = DEFAULT_SETTINGS;
  return {
    storageUri: env.ROLLOUT_STORAGE_URI || defaults.storageUri,
    flushIntervalSecs: wholeNumber(env, 'ROLLOUT_FLUSH_INTERVAL_SECS', MAX_SECS) ?? defaults.flushIntervalSecs,
    cleanupIntervalSecs: wholeNumber(env, 'ROLLOUT_CLEANUP_INTERVAL_SECS', MAX_SECS) ?? defaults.cleanupIntervalSecs,
    mergeAfterGenerations: wholeNumber(env, 'ROLLOUT_MERGE_AFTER_GENERATIONS') ?? defaults.mergeAfterGenerations,
    gcGraceSecs: wholeNumber(env, 'ROLLOUT_GC_GRACE_SECS') ?? defaults.gcGraceSecs,
    memoryBytes: (wholeNumber(env, 'AWS_LAMBDA_FUNCTION_MEMORY_SIZE') ?? 0) * 2 ** 20 || undefined,
  };
}

export function wholeNumber(env: Environment, variable: string, max = 2 ** 31 - 1): number | undefined {
  const text = env[variable]?.trim();
  if (!text) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
  throw invalid(`${variable} is ${quote(text)}; set it to a whole number from 0 to ${max}`);
}

export function scheduleWarning(
  settings: Pick<Settings, 'flushIntervalSecs' | 'cleanupIntervalSecs'>,
): string | undefined {
  if (settings.flushIntervalSecs > 0 || settings.cleanupIntervalSecs > 0) return undefined;
  return (
    'ROLLOUT_FLUSH_INTERVAL_SECS and ROLLOUT_CLEANUP_INTERVAL_SECS are both 0: ' +
    'records become visible only on request (flush=true, flush or cleanup).'
  );
}
