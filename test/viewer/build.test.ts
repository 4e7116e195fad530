import { expect, test } from 'vitest';
import { readViewer } from '../../infra/viewer-files.ts';
import { viewerApp } from '../../lib/http/viewer.ts';
import { newFolder } from '../support/backends.ts';

test('a visit to a viewer that is not built is told how to build it', async () => {
  const root = newFolder();
  const app = viewerApp(
    () => readViewer(root),
    async () => 'http://localhost/',
  );
  const reply = await app.request('/');
  expect([reply.status, await reply.text()]).toEqual([500, `The viewer is not built; run "npm run build" in ${root}`]);
});
