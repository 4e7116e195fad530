import assert from 'node:assert/strict';
import { manifestKey } from '../../lib/format/keys.ts';
import { decodeManifest } from '../../lib/format/manifest.ts';
import { copyStore } from '../../lib/store/copy/copy.ts';
import { planRepair } from '../../lib/store/repair/plan.ts';
import { repairTable } from '../../lib/store/repair/repair.ts';
import type { Call } from './call.ts';
import { dataFileOf } from './memory-tables.ts';

/** Flips a bit of a table, cuts it, or loses its data or all of it. */
export async function damageTable({ world, life }: Call): Promise<void> {
  if (!life?.manifest.tables.length) return;
  const { bucket, random } = world;
  const { path, rows } = random.pick(life.manifest.tables);
  const harm = random.pick(['flipped', 'cut', 'data_lost', 'lost'] as const);
  world.damaged.add(path);
  world.reach(`table_${harm}`, path);
  const flipped = new Uint8Array(rows);
  flipped[random.between(0, rows - 1)] = 1;
  if (harm === 'flipped' || harm === 'cut')
    await bucket.put(dataFileOf(path), harm === 'cut' ? new Uint8Array(rows - 1) : flipped);
  else await bucket.delete(harm === 'lost' ? bucket.keysUnder(path.replace(/lance$/, '')) : [dataFileOf(path)]);
}

export async function backUp({ world, name, runtime, backup }: Call): Promise<void> {
  await copyStore(runtime, backup(), name);
  world.reach('copied');
}

export async function repairStore({ world, name, life, runtime, backup }: Call): Promise<void> {
  if (!life) return;
  const { storeId } = life;
  const stored = world.backup.contents.get(manifestKey(name));
  const hasCopy = stored && decodeManifest(stored.body, name)?.storeId === storeId && world.random.chance(0.8);
  const store = { ...runtime, storeId };
  for (const repair of await planRepair(store, hasCopy ? { ...backup(), storeId } : undefined)) {
    assert(world.damaged.has(repair.table.path), `a repair would replace ${repair.table.path}, which is intact`);
    if ((await repairTable(store, repair)) > 0) world.reach('double_hidden');
    world.reach(repair.pieces.length > 0 ? 'table_restored' : 'table_given_up');
  }
}
