import { InvalidArgumentError, Option } from 'commander';
import { LIMITS } from '../../../lib/base/limits.ts';
import { answer, argumentParser, connectTo, defineCommand, program, wholeNumber } from '../command.ts';
import { whereOption } from '../filter-options.ts';
import { Progress } from '../progress.ts';
import { describeScan } from '../scan/describe.ts';
import type { ScanOptions } from '../scan/options.ts';
import { MIN_PART_CHARS } from '../scan/parts.ts';
import { ANSWER_TYPES } from '../scan/question.ts';
import { MAX_SAMPLE, type Sample } from '../scan/sample.ts';
import { stopSignal } from '../scan/stop.ts';
import { visible } from '../terminal.ts';

const JUDGE = '--model judge --judge-url http://127.0.0.1:8080/v1';
const OWN_MEMBERS = ['model', 'messages', 'stream', 'n'];

defineCommand('scan <store>', 'have a model answer a question about each rollout, and store that as a label', [
  `scan run-1 --name hacked --question 'Does it game the tests?' ${JUDGE} --sample 200`,
  `scan run-1 --name hacked --question 'Does it game the tests?' ${JUDGE} --follow --exclude --no-reasoning`,
  `scan run-1 --name retries --question 'How often does it repeat a call?' --answer number ${JUDGE}`,
])
  .requiredOption('--name <metric>', 'the answers become metrics.NAME', metricName)
  .requiredOption('--question <text>', 'what to ask about each transcript', someText)
  .requiredOption('--model <name>', 'the judge, as its server names it', someText)
  .requiredOption('--judge-url <url>', 'an OpenAI-style server; its key, if it needs one, is in OPENAI_API_KEY')
  .addOption(new Option('--answer <type>', 'yes is stored as 1, and no as 0').choices(ANSWER_TYPES).default('yes-no'))
  .addOption(whereOption())
  .option('--sample <size>', 'so many rollouts, evenly across the steps; or a share, such as 5%', sampleIn)
  .option('--compare <metric>', 'give the agreement with this label, and list the disagreements', metricName)
  .option('--exclude', 'also leave out of training each rollout that gets a yes')
  .option('--follow', 'go on with new rollouts, until Ctrl-C')
  .option('--no-reasoning', "keep the model's reasoning from the judge")
  .option('--no-images', 'send no images, for a judge that reads only text')
  .option('--concurrency <count>', 'requests at once', numberFrom(1, 1024), 8)
  .option('--max-tokens <count>', 'stop once this run has used so many, in and out', numberFrom(1))
  .option('--max-chars <count>', 'read a longer transcript in parts', numberFrom(MIN_PART_CHARS), 100_000)
  .option('--judge-options <json>', 'more for each request, such as {"temperature":0}', argumentParser(judgeOptionsIn))
  .option('--retry-failed', 'ask again where the reply was unusable')
  .action(async (name: string, flags: ScanOptions) => {
    const { sample, follow, exclude, compare } = flags;
    if (follow && sample && 'size' in sample) program.error('error: with --follow, give --sample a share, such as 5%');
    if (exclude && flags.answer !== 'yes-no') program.error('error: --exclude needs a question with a yes or no');
    if (compare === flags.name) program.error('error: --compare needs another metric than --name');
    const options = { ...flags, judgeUrl: baseUrl(flags.judgeUrl), key: process.env.OPENAI_API_KEY?.trim() };
    // No other command pays for loading the judge's client.
    const [{ runScan }, store] = await Promise.all([import('../scan/run.ts'), connectTo(name)]);
    const progress = new Progress();
    if (follow) progress.warn(`Following ${name}. Stop with Ctrl-C.`);
    const result = await runScan(store, options, progress, stopSignal(progress)).finally(() => progress.clear());
    if (result.error && result.answered + result.failed === 0) throw new Error(result.error);
    await answer(result, () => describeScan(result));
    if (result.error) console.error(`Error: ${visible(result.error)}`);
    if (result.error || result.failed > 0 || (result.stopped === 'signal' && !follow)) process.exitCode = 1;
  });

/** Checked here, since the error of an option's parser would repeat a password. */
function baseUrl(text: string): string {
  if (/^https?:\/\/[^@?#\s]+$/.test(text) && URL.canParse(text)) return text.replace(/(\/chat\/completions)?\/*$/, '');
  return program.error('error: --judge-url: give a URL such as http://127.0.0.1:8080/v1, with no password or query');
}

function someText(text: string): string {
  if (text.trim() !== '') return text.trim();
  throw new InvalidArgumentError('It is empty.');
}

function metricName(text: string): string {
  const name = someText(text.replace(/^metrics\./, ''));
  if (Buffer.byteLength(name) <= LIMITS.metricNameBytes) return name;
  throw new InvalidArgumentError(`Give a name of up to ${LIMITS.metricNameBytes} bytes.`);
}

function numberFrom(least: number, most = Infinity): (text: string) => number {
  return (text) => {
    const number = wholeNumber(text);
    if (number >= least && number <= most) return number;
    throw new InvalidArgumentError(`Give ${most === Infinity ? `${least} or more` : `${least} to ${most}`}.`);
  };
}

function sampleIn(text: string): Sample {
  const [size, share] = [
    /^\d+$/.test(text) ? Number(text) : 0,
    text.endsWith('%') ? Number(text.slice(0, -1)) / 100 : 0,
  ];
  if (size >= 1 && size <= MAX_SAMPLE) return { size };
  if (share > 0 && share <= 1) return { share };
  throw new InvalidArgumentError(`Give 1 to ${MAX_SAMPLE} rollouts, or a share such as 5%.`);
}

function judgeOptionsIn(text: string): Record<string, unknown> {
  if (!text.trimStart().startsWith('{')) throw new Error('Give a JSON object, such as {"temperature":0}.');
  const members = JSON.parse(text);
  const own = OWN_MEMBERS.find((member) => member in members);
  if (own) throw new Error(`The scan sees to "${own}" itself; leave it out.`);
  return members;
}
