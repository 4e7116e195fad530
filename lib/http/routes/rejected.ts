import { RolloutStoreError } from '../../base/errors.ts';
import { recordJson } from '../../record/json/output.ts';
import { RejectedRecord } from '../../shapes/record.ts';
import { RejectedList, RejectedQuery } from '../../shapes/store.ts';
import { Pace } from '../../store/search/pace.ts';
import type { Runtime } from '../../store/state/runtime.ts';
import { openStore } from '../../store/state/snapshot.ts';
import { fetchRejected, listRejected } from '../../store/write/rejected.ts';
import { BYTES_TYPE, Payload } from '../replies.ts';
import { API_PREFIX, routeOn, STORE } from '../route.ts';

const route = routeOn<Runtime>();

const MOST_ITEMS = 500_000;

export const rejectedRoutes = [
  route({
    method: 'GET',
    path: `${STORE}/rejected`,
    access: 'read',
    summary: 'List what seals set aside, oldest first',
    query: RejectedQuery,
    reply: RejectedList,
    async handle({ runtime, request, name, query: { offset = 0, limit = Number.POSITIVE_INFINITY } }) {
      const [store, { manifest }] = await openStore(runtime, name);
      const [pace, rejected]: [Pace, RejectedList['rejected']] = [new Pace({ signal: request.signal }), []];
      let skipped = 0;
      for await (const { path, ...item } of listRejected(store, manifest)) {
        await pace.breathe();
        if (skipped++ < offset) continue;
        if (rejected.length === limit) return { rejected, has_more: true };
        if (rejected.push({ ...item, url: `${API_PREFIX}/rollouts/${name}/rejected/${path}` }) > MOST_ITEMS)
          throw new RolloutStoreError(
            'TOO_LARGE',
            `Over ${MOST_ITEMS} items were set aside; page with limit and offset`,
          );
      }
      return { rejected, has_more: false };
    },
  }),
  route({
    method: 'GET',
    path: `${STORE}/rejected/{rejection}/{item}`,
    access: 'read',
    summary: 'Fetch a conflicting or fenced record with its payload, or the bytes of a damaged segment',
    reply: RejectedRecord,
    replyType: BYTES_TYPE,
    async handle({ runtime, name, param }) {
      const [store, { manifest }] = await openStore(runtime, name);
      const item = await fetchRejected(store, manifest, param('rejection'), param('item'));
      return item instanceof Uint8Array ? new Payload(item, BYTES_TYPE) : new Payload(`{"record":${recordJson(item)}}`);
    },
  }),
];
