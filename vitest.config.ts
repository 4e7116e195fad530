import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const files = readdirSync(join(import.meta.dirname, 'test'), { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.test.ts'))
  .map((path) => `test/${path}`);
const mocksModules = (path: string): boolean =>
  readFileSync(join(import.meta.dirname, path), 'utf8').includes('vi.mock(');

const everyFile = {
  setupFiles: 'test/support/isolate-environment.ts',
  unstubEnvs: true,
  // These bound a hang on a busy machine. No test asserts a speed.
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000, interval: 50 } },
};

/** Short files that run for minutes. Vitest goes by size on a new machine, and would end with one of them on one core. */
const isSlow = ({ moduleId }: TestSpecification): boolean =>
  /test\/(aws\/deployed|viewer|simulator|faults)\/|package\.test/.test(moduleId);

class SlowFirst extends BaseSequencer {
  override async sort(specifications: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(specifications)).sort((a, b) => Number(isSlow(b)) - Number(isSlow(a)));
  }
}

export default defineConfig({
  test: {
    globalSetup: ['scripts/build-viewer.ts', 'test/support/global-setup.ts', 'test/support/programs.ts'],
    // Many tests only wait for a schedule or a timeout, so there are more workers than cores.
    maxWorkers: Math.min(8, availableParallelism() + 1),
    sequence: { sequencer: SlowFirst },
    // Loading Lance, Arrow and the AWS SDK takes longer than most files' tests, so a worker loads them once. Only a file
    // that mocks a module needs its own copies.
    projects: [
      { test: { ...everyFile, name: 'shared', isolate: false, include: files.filter((path) => !mocksModules(path)) } },
      { test: { ...everyFile, name: 'isolated', include: files.filter(mocksModules) } },
    ],
  },
});
