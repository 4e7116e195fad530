import { join } from 'node:path';
import { hasCode, messageOf, type RolloutStoreError } from '../../../lib/base/errors.ts';
import { groupBy, sum } from '../../../lib/base/lists.ts';
import { ifCode, REFUSED, Spool, WAITING } from '../../typescript/spool/folder.ts';
import { Replayer } from '../../typescript/spool/replay.ts';
import type { StoreClient } from '../../typescript/store-client.ts';
import { answer, connect, defineCommand, flushFully } from '../command.ts';
import { counted, visible } from '../terminal.ts';

type Kept = Awaited<ReturnType<typeof keptAs>>;
type Synced = Awaited<ReturnType<typeof sync>>;

defineCommand('sync [store]', "send what this machine's writers kept in the spool, and list what stays", [
  'sync',
  'sync run-1 --json',
]).action(async (name: string | undefined) => {
  const client = await connect();
  const stores: Synced[] = [];
  const other_services = new Map<string, string>();
  for (const spool of await Spool.all()) {
    if (name !== undefined && spool.store !== name) continue;
    await spool.setAsideParts();
    if ((await spool.names()).length + (await spool.names(REFUSED)).length === 0) continue;
    // The token is for one service, and must go to no other.
    if (spool.url !== client.transport.url) other_services.set(spool.url, spool.cure);
    else stores.push(await sync(client.store(spool.store), spool));
  }
  const others = [...other_services].map(
    ([url, cure]) => `There is a spool for ${url} too; ${/^https?:/.test(url) ? 'pass that as --url' : cure}.`,
  );
  await answer(
    { stores, other_services: [...other_services.keys()] },
    visible([...(stores.length > 0 ? stores.flatMap(describe) : ['Nothing to send.']), ...others].join('\n')),
  );
  if (stores.some(({ kept }) => kept.length > 0)) process.exitCode = 1;
});

async function sync(target: StoreClient, spool: Spool) {
  const replayer = new Replayer(target.remote, (message) => console.error(visible(message)));
  const reasons = new Map<string, RolloutStoreError | undefined>();
  const waiting = await spool.names();
  let [sent_records, trouble]: [number, unknown] = [0, undefined];
  try {
    for (const name of waiting) {
      const { sentRecords, refusal } = await replayer.send(name);
      sent_records += sentRecords;
      reasons.set(name, refusal);
    }
    // An append token may not flush.
    if (sent_records > 0) await flushFully(target).catch(ifCode('FORBIDDEN'));
    await target.remote.conflicts.check();
  } catch (error) {
    if (!hasCode(error, 'OVERLOADED', 'INTERNAL', 'UNAUTHENTICATED')) throw error;
    trouble = error;
  }
  const kept: Kept[] = [];
  for (const name of waiting) {
    if (spool.isWaiting(name)) kept.push(await keptAs(spool, name, WAITING, reasons.get(name) ?? trouble));
  }
  for (const name of await spool.names(REFUSED)) kept.push(await keptAs(spool, name, REFUSED, await spool.why(name)));
  return { store: spool.store, spool: spool.path, sent_records, kept };
}

async function keptAs(spool: Spool, name: string, ending: string, why: unknown) {
  const head = (await spool.read(name, ending).catch(() => {}))?.head;
  return {
    file: join(spool.path, name + ending),
    /** Null for a file that cannot be read. */
    kind: head?.kind ?? null,
    records: head?.kind === 'add' ? head.records : 0,
    /** A later sync tries again only what waits. */
    state: ending === WAITING ? 'waits' : 'refused',
    reason: messageOf(why),
  };
}

function describe({ store, sent_records, kept }: Synced): string[] {
  const alike = groupBy(kept, ({ state, kind, reason }) => `${state} ${kind} ${reason}`);
  const lines = [...alike.values()].map((files) => {
    const { file, kind, state, reason } = files[0] as Kept;
    const records = sum(files, (one) => one.records);
    const what = kind === 'add' ? counted(records, 'record') : counted(files.length, kind ?? 'file');
    const where = files.length > 1 ? `${file} and ${counted(files.length - 1, 'other file')}` : file;
    return `  ${state === 'waits' ? 'Waiting' : 'Refused'}: ${what}, in ${where}. ${reason}`;
  });
  const cure = kept.length > 0 ? ['  To give one up, delete its file. --json lists them all.'] : [];
  return [`${store}: sent ${counted(sent_records, 'record')}.`, ...lines, ...cure];
}
