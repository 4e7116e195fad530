import { invalid, quote } from '../../lib/base/errors.ts';

/** For options that the server never sees. JavaScript would ignore a misspelt `dryRun`, and the call would be real. */
export function checkOptions<Options extends object>(
  call: string,
  options: Options,
  known: readonly (Options extends unknown ? keyof Options & string : never)[],
): Options {
  const takes = `${call} takes an object with ${known.join(', ')}`;
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    throw invalid(`Expected options; ${takes}`);
  const unknown = Object.keys(options).find((name) => !known.some((one) => one === name));
  if (unknown !== undefined) throw invalid(`Unknown option ${quote(unknown)}; ${takes}`);
  return options;
}
