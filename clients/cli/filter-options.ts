import { Option } from 'commander';
import { parseJson } from '../../lib/record/json/values.ts';
import { joined, testsInFlag, withTest } from '../../lib/shapes/typed-filter.ts';
import { argumentParser, storedAs } from './command.ts';

export const filtersOption = (): Option =>
  testsOption('-f, --filters <test>', `pick records: a test such as role=tool or 'text*~REGEX'`, joined);

export const whereOption = (): Option =>
  testsOption('-w, --where <test>', `pick rollouts: a test such as 'reward>=1', role=tool or notes~cheat`, withTest);

/** For a command that deals in whole rollouts, where -f adds its tests to those of --where. */
export const filtersAsWhereOption = (): Option =>
  storedAs('where', testsOption('-f, --filters <test>', 'the same as --where', withTest));

function testsOption(flags: string, description: string, add: typeof withTest): Option {
  const parse = argumentParser<object>((text, earlier = {}) => testsInFlag(text, parseJson).reduce(add, earlier));
  return new Option(flags, `${description}, or JSON; repeat it to add more`).argParser(parse);
}
