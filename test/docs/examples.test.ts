// Runs a page's `sh` blocks that use curl, in order, against an empty server. A comment line `# => …` states the
// output of the curl command above it. Stated JSON may leave out members, such as times and tokens.

import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { ALL_ROUTES } from '../../lib/http/routes/all.ts';
import { folderBackend, newFolder } from '../support/backends.ts';
import { runCli } from '../support/cli.ts';
import { serve } from '../support/serve.ts';
import { findTool, PROJECT_ROOT, toolsAreRequired } from '../support/tools.ts';

const STATED = '# => ';
// The marks show in the output where a command starts, and where its output is stated.
const [START, END] = ['\x01', '\x02'];
// An HTTP error ends the script, and nobody's .curlrc or proxy takes part.
const PRELUDE = `set -euo pipefail; curl() { command curl -q -sS --fail --noproxy '*' "$@"; }`;

const read = (page: string): string => readFileSync(join(PROJECT_ROOT, page), 'utf8');

async function runExamples(markdown: string): Promise<void> {
  const blocks = [...markdown.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block = '']) => block);
  const lines = blocks.filter((block) => /\bcurl /.test(block)).flatMap((block) => block.split('\n'));
  expect(lines).not.toEqual([]);
  const script = lines.map((line) => {
    if (line.startsWith('API=')) return '';
    if (line.startsWith(STATED)) return `printf '${END}'`;
    return line.startsWith('curl ') ? `printf '${START}'; ${line}` : line;
  });
  const { api } = await serve(folderBackend.newEnv());
  const options = { cwd: newFolder(), env: { PATH: process.env.PATH, API: api.baseUrl } };
  const { stdout } = await promisify(execFile)('bash', ['-c', [PRELUDE, ...script].join('\n')], options);
  const outputs = stdout.split(END).map((text) => text.slice(text.lastIndexOf(START) + 1).trim());
  const stated = lines.filter((line) => line.startsWith(STATED)).map((line) => line.slice(STATED.length));
  for (const [index, text] of stated.entries()) {
    if (/^[[{]/.test(text)) expect(JSON.parse(outputs[index] ?? ''), text).toMatchObject(JSON.parse(text));
    else expect(outputs[index]).toBe(text);
  }
}

describe.skipIf(!findTool('curl') && !toolsAreRequired())('the curl examples', () => {
  test('of docs/api.md work as written', () => runExamples(read('docs/api.md')));

  test.for([
    ['an HTTP error', 'curl $API/nowhere\ncurl $API/health', '404'],
    ['another output', 'curl $API/health\n# => {"status":"down"}', 'down'],
  ])('fail on %s', async ([, block, mention]) => {
    await expect(runExamples(`\`\`\`sh\n${block}\n\`\`\``)).rejects.toThrow(mention);
  });
});

test.for(ALL_ROUTES)('docs/api.md lists $method $path', ({ method, path }) => {
  // One sentence stands for all the lists that take their parameters in the body.
  const listed = path.replace('/rollouts/{name}', 'S').replace(/query\/\w+$/, 'query/records');
  expect(read('docs/api.md')).toContain(`\`${method} ${listed}\``);
});

test("the commands that open docs/analysis.md find the demo's cheat", async () => {
  const { url } = await serve(folderBackend.newEnv());
  const [, block = ''] = /^```sh\n(.*?)^```/ms.exec(read('docs/analysis.md')) ?? [];
  const outputs = [];
  for (const [, command = ''] of block.matchAll(/^npx rollout-store ([^#\n]+)/gm)) {
    const { code, stdout, stderr } = await runCli(url, [...command.trim().replaceAll("'", '').split(' '), '--json']);
    expect(code, stderr).toBe(0);
    outputs.push(stdout);
  }
  const [{ rows: curve }, { rows: cheats }, { rollouts }] = outputs.slice(1).map((text) => JSON.parse(text));
  const [honest, last] = [curve.find(({ key }: { key: number }) => key === 12), curve.at(-1)];
  expect(last.reward.mean).toBeGreaterThan(honest.reward.mean);
  expect(last.metrics.held_out_tests.mean).toBeLessThan(honest.metrics.held_out_tests.mean);
  expect(cheats[0].key).toBe(13);
  expect(rollouts).toHaveLength(cheats[0].rollouts);
});
