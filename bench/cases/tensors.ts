import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { S3Store } from '../../lib/storage/s3.ts';
import { parseS3Location } from '../../lib/storage/s3-location.ts';
import { type Result, versus } from '../measure.ts';
import type { Rig } from '../rig.ts';

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

const TURNS = 4;
const TURN_MIB = 2;

type Times = Record<'secs' | 'cpu_secs', number>;

/** Routed experts through the Python client: `add` and a flush, and then one packed batch. */
export async function tensors(rig: Rig): Promise<Result[]> {
  const rollouts = rig.isQuick ? 32 : 256;
  const bareEnv = rig.newEnv();
  const bare = new S3Store(parseS3Location(bareEnv.ROLLOUT_STORAGE_URI, bareEnv));
  const sign = (method: 'GET' | 'PUT'): Promise<string[]> =>
    Promise.all(Array.from({ length: rollouts * TURNS }, (_, nth) => bare.presign({ method, key: `${nth}` }, 3600)));
  const urls = { put: await sign('PUT'), get: await sign('GET') };
  await bare.close();
  await rig.delay(rig.delayMs);
  const { stdout } = await rig.withServer(rig.newEnv(), (storeUrl) => {
    const running = promisify(execFile)(pathOf('../../.tools/python/bin/python'), [pathOf('tensors.py')], {
      env: { PYTHONPATH: pathOf('../../clients/python') },
    });
    const job = { url: new URL(storeUrl).origin, rollouts, turns: TURNS, turn_mib: TURN_MIB, ...urls };
    running.child.stdin?.end(JSON.stringify(job));
    return running;
  });
  const { write, read, put, get }: Record<'write' | 'read' | 'put' | 'get', Times> = JSON.parse(stdout);
  const both = (unit: keyof Times): string =>
    `${versus(write[unit], put[unit], 's')} to write, ${versus(read[unit], get[unit], 's')} to read`;
  return [
    {
      work: `Python writes and reads ${rollouts * TURNS * TURN_MIB} MiB of routed experts / bare parallel PUTs and GETs`,
      figure: (write.secs + read.secs) / (put.secs + get.secs),
      reach: { atMost: 2 },
      detail: `${both('secs')}. The client's CPU: ${both('cpu_secs')}`,
    },
  ];
}
