import { encodeSegment } from '../../lib/format/segment.ts';
import { toIpcStream } from '../../lib/record/arrow/encode.ts';
import { completeRecord } from '../../lib/record/complete.ts';
import { turnTakingSealer } from '../../lib/store/run/turn-taking-sealer.ts';
import type { TableStore } from '../../lib/store/state/runtime.ts';
import { add, makeVisible } from '../../lib/store/write/add.ts';
import type { Exchange } from '../../test/support/proxy.ts';
import { isList, median, medianMs, type Result, send, timeMs, versus } from '../measure.ts';
import { create, type Rig, reopen, STORE } from '../rig.ts';
import { batch, batchJson, toArrow } from '../workload.ts';

const ARROW = 'application/vnd.apache.arrow.stream';

export async function addLatency(rig: Rig): Promise<Result[]> {
  const env = rig.newEnv();
  await create(env);
  return rig.withServer(env, async (store) => {
    const samples = rig.isQuick ? 15 : 150;
    const stored = (): Uint8Array => encodeSegment(batch().map((record) => completeRecord(record, Date.now())));
    const post = (type: string) => (body: Uint8Array) => send(`${store}/records`, 'POST', body, type);
    await rig.delay(rig.delayMs);
    const bare = await medianMs(samples, (body) => rig.barePut(body), stored);
    const asJson = await medianMs(samples, post('application/json'), batchJson);
    const asArrow = await medianMs(samples, post(ARROW), () => toIpcStream(toArrow(batch()).batches));
    await rig.delay(rig.delayMs);
    await send(`${store}/records`, 'POST', batchJson());
    const requests = (await rig.delay(0)).map((exchange) => (isList(exchange) ? 'LIST' : exchange.method)).sort();
    return [
      ...Object.entries({ JSON: asJson, Arrow: asArrow }).map(([form, ours]) => ({
        work: `add over HTTP as ${form}, p50 / a bare PutObject of its segment`,
        figure: ours / bare,
        reach: { atMost: 1.3 },
        detail: versus(ours, bare),
      })),
      { work: 'requests per add', figure: requests.length, reach: { atMost: 2 }, detail: requests.join(', ') },
    ];
  });
}

export async function flushLatency(rig: Rig): Promise<Result[]> {
  const env = rig.newEnv();
  await create(env);
  return rig.withServer(env, async (store) => {
    const addVisibly = (body: Buffer): Promise<unknown> => send(`${store}/records?flush=true`, 'POST', body);
    await rig.delay(rig.delayMs);
    const bare = await rig.bareRequestMs();
    const samples = rig.isQuick ? 5 : 50;
    let slowest = 0;
    const addAndNote = async (body: Buffer): Promise<void> => {
      slowest = Math.max(slowest, await timeMs(() => addVisibly(body)));
    };
    const one = await medianMs(samples, addAndNote, batchJson);
    const times: number[] = [];
    for (let round = 0; round < (rig.isQuick ? 2 : 25); round++) {
      times.push(
        ...(await Promise.all(
          Array.from({ length: 32 }, () => batchJson()).map((body) => timeMs(() => addVisibly(body))),
        )),
      );
    }
    const observe = await medianMs(30, () => send(`${store}/observe`));
    const [adding, sealer] = [await reopen(env), turnTakingSealer(await reopen(env))];
    const inTurn = await medianMs(
      samples,
      async (records) => makeVisible(adding, sealer, await add(adding, STORE, records)),
      batch,
    );
    return [
      {
        work: 'add with flush=true, p50 / one bare request',
        figure: one / bare,
        reach: { atMost: 8 },
        detail: `${versus(one, bare)}; the slowest took ${slowest.toFixed(0)} ms`,
      },
      {
        work: 'the same in two functions, as on AWS but with no HTTP and no Invoke / one bare request',
        figure: inTurn / bare,
        reach: { atMost: 8 },
        detail: versus(inTurn, bare),
      },
      {
        work: '32 of those at once, p50 / one',
        figure: median(times) / one,
        reach: { atMost: 3 },
        detail: versus(median(times), one),
      },
      {
        work: 'observe, warm / one bare request',
        figure: observe / bare,
        reach: { atMost: 2.5 },
        detail: versus(observe, bare),
      },
    ];
  });
}

/** As on AWS, where each add seals in a function of its own. They share this process, so only the counts are telling. */
export async function rivalSeals(rig: Rig): Promise<Result[]> {
  const env = rig.newEnv();
  await create(env);
  const functions = await Promise.all(Array.from({ length: 32 }, () => reopen(env)));
  const addVisibly = async (store: TableStore): Promise<unknown> => {
    const write = await add(store, STORE, batch());
    return makeVisible(store, turnTakingSealer(store), write);
  };
  await rig.delay(rig.delayMs);
  const rounds = rig.isQuick ? 1 : 10;
  for (let round = 0; round < rounds; round++) await Promise.all(functions.map(addVisibly));
  const exchanges = await rig.delay(0);
  const perAdd = (test: (exchange: Exchange) => boolean): number => exchanges.filter(test).length / rounds / 32;
  return [
    {
      work: 'segments fetched per add, with 32 functions sealing at once',
      figure: perAdd(({ method, url }) => method === 'GET' && /\/wal\/.*\.arrow/.test(url)),
      reach: { atMost: 2 },
      detail: `${perAdd(({ method }) => method === 'PUT').toFixed(1)} PUTs and ${perAdd(({ method }) => method !== 'PUT').toFixed(1)} other requests per add`,
    },
  ];
}
