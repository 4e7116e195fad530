import { expect, test } from 'vitest';
import { verifyStore } from '../../infra/local/verify.ts';
import { decodeManifest, encodeManifest, withTable } from '../../lib/format/manifest.ts';
import { type Backend, describeBackends, openObjects, storedKeys } from '../support/backends.ts';
import { record, records } from '../support/records.ts';
import { serveStore } from '../support/serve.ts';

/** A base table, a generation, a segment, two blobs and a conflict. */
async function filledStore(backend: Backend) {
  const env = backend.newEnv();
  const store = await serveStore(env);
  await store.add([...records('base', 3), record('picture', { binary_payload: 'AQID' })]);
  await store.cleanup();
  await store.add([...records('generation', 2), record('base-0', { content: 'other', binary_payload: 'BAUG' })], {
    flush: true,
  });
  await store.add(records('segment', 1));
  const objects = openObjects(env);
  const find = async (prefix: string, part = '') =>
    (await storedKeys(env, prefix)).find((key) => key.includes(part)) as string;
  const flipBit = async (key: string) => {
    const body = Buffer.from((await objects.get(key)) as Uint8Array);
    body.writeUInt8(body.readUInt8(1) ^ 1, 1);
    await objects.put(key, body);
  };
  const problems = async () => (await verifyStore(env, 'run')).problems.map(({ kind, uri }) => [kind, uri]);
  return { env, store, objects, find, flipBit, problems };
}

describeBackends('verify', (backend) => {
  test('finds nothing wrong with a sound store, and changes nothing', async () => {
    const { env } = await filledStore(backend);
    const before = await storedKeys(env);
    expect(await verifyStore(env, 'run')).toEqual({
      ok: true,
      records: 6,
      tables: 2,
      segments: 1,
      blobs: 2,
      rejected_segments: 0,
      problems: [],
    });
    expect(await storedKeys(env)).toEqual(before);
  });

  test('names each file that has one bit flipped, and each that is missing', async () => {
    const { objects, find, flipBit, problems } = await filledStore(backend);
    const places = [['base/', '/data/'], ['base/', '_id_hashes'], ['blobs/'], ['wal/']] as const;
    for (const [prefix, part] of places) {
      const key = await find(prefix, part);
      const original = (await objects.get(key)) as Uint8Array;
      await flipBit(key);
      expect(await problems()).toEqual([['damaged', objects.uri(key)]]);
      await objects.delete([key]);
      // Nothing but the WAL itself knows of an unsealed segment.
      expect(await problems()).toEqual(prefix === 'wal/' ? [] : [['missing', objects.uri(key)]]);
      await objects.put(key, original);
    }
  });

  test('names an id that is stored twice', async () => {
    const { env, store, objects, find } = await filledStore(backend);
    const read = async () => JSON.parse(Buffer.from((await objects.get('stores/run.json')) as Uint8Array).toString());
    const write = ({ checksum: _, ...manifest }) => objects.put('stores/run.json', encodeManifest(manifest));
    await objects.delete([await find('wal/')]);
    // Hide the generation from one seal, behind a stand-in with the base table's ids.
    const { tables } = await read();
    await write({
      ...(await read()),
      tables: [tables[0], { ...tables[0], first: 4, rows: 2 }].map((table, at) =>
        at ? { ...table, slices: [] } : table,
      ),
    });
    await store.add([record('generation-1')], { flush: true });
    const sealed = await read();
    await write({ ...sealed, tables: [...tables, sealed.tables[2]] });

    const verdict = await verifyStore(env, 'run');
    expect(verdict).toMatchObject({
      ok: false,
      problems: [{ kind: 'doubled', message: 'the id "generation-1" is at positions 5 and 6' }],
    });
  });

  test('notices a manifest that is wrong, rolled back or gone, and a list of checksums that is short', async () => {
    const { env, store, objects, find, problems } = await filledStore(backend);
    const old = Buffer.from((await objects.get('stores/run.json')) as Uint8Array);
    const manifest = decodeManifest(old, 'run');
    await objects.put(
      'stores/run.json',
      encodeManifest(withTable(manifest, manifest.tables[0].path, { steps: [1, 1] })),
    );
    expect(await problems()).toEqual([['damaged', expect.stringMatching(/base.*\.lance$/)]]);
    await objects.put('stores/run.json', old);

    const key = await find('base/', '_files.json');
    const sums = (await objects.get(key)) as Uint8Array;
    await objects.put(key, Buffer.from('{}'));
    expect(await problems()).toContainEqual(['damaged', objects.uri(await find('base/', '/data/'))]);
    await objects.put(key, sums);

    await store.cleanup();
    await objects.put('stores/run.json', old);
    expect(await problems()).toContainEqual(['damaged', expect.stringMatching(/base.*\.lance$/)]);
    await objects.delete(['stores/run.json']);
    await expect(problems()).rejects.toThrow('its data is still at');
    await expect(verifyStore(env, 'other')).rejects.toThrow(objects.uri('stores/other.json'));
  });

  test('reports orphans, which harm no record', async () => {
    const { env, objects, find, problems } = await filledStore(backend);
    const storeId = (await find('wal/')).split('/')[1];
    const orphans = [
      `wal/${storeId}/notes.txt`,
      `blobs/${storeId}/${'0'.repeat(64)}`,
      `base/${storeId}/3-0123456789abcdef.lance`,
      'wal/run-0123456789abcdef/',
    ];
    for (const key of orphans)
      await objects.put(
        key.replace(/(\.lance|\/)$/, (end) => `${end.replace('/', '')}/file`),
        Buffer.from('x'),
      );
    expect(await problems()).toEqual(orphans.map((key) => ['orphaned', objects.uri(key)]));
    expect((await verifyStore(env, 'run')).ok).toBe(true);
  });
});

describeBackends('GET rejected', (backend) => {
  test('lists each conflict and damaged segment once, with why and where to fetch it', async () => {
    const { store, objects, find, flipBit } = await filledStore(backend);
    const segment = await find('wal/');
    await flipBit(segment);
    const damaged = await objects.get(segment);
    await store.cleanup();
    await store.cleanup();

    const { rejected } = await store.require<{ rejected: { url: string; write_token: string }[] }>(
      200,
      'GET',
      '/rejected',
    );
    expect(rejected).toMatchObject([
      { kind: 'conflict', id: 'base-0', reason: expect.stringContaining('already has this id') },
      { kind: 'damaged_segment', rows: 1, reason: expect.stringContaining('checksum') },
    ]);
    const [conflict, copy] = await Promise.all(rejected.map(({ url }) => fetch(new URL(url, store.baseUrl))));
    expect(await conflict?.json()).toMatchObject({
      record: { id: 'base-0', content: 'other', binary_payload: 'BAUG' },
    });
    expect(Buffer.from((await copy?.arrayBuffer()) as ArrayBuffer)).toEqual(Buffer.from(damaged as Uint8Array));
    expect(await store.writeState(rejected[1]?.write_token as string)).toBe('rejected');
    expect(await store.require(200, 'GET', '/rejected?limit=1')).toMatchObject({
      rejected: [{ kind: 'conflict' }],
      has_more: true,
    });
    expect((await store.send('GET', '/rejected/..%2F..%2Fstores/run.json')).status).toBe(404);
  });
});
