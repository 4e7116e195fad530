import { hasCode, RolloutStoreError } from '../../../../lib/base/errors.ts';
import { annotationRecord } from '../../../../lib/record/annotation.ts';
import type { RecordInput } from '../../../../lib/record/plain.ts';
import { storePath } from '../../../typescript/store-path.ts';
import { requestWith, savedToken, savedWriteToken, saveWriteToken } from '../../request.ts';
import { StoreReader } from '../../store-reader.ts';
import { forgetAnswers } from '../../use-read.ts';
import { annotationIn, changeDraft, draftAt, draftKey, dropDraft } from './draft.ts';

/** Adds the rollout's draft as an annotation, and makes it visible. A `token` that is given is kept, once it has worked. */
export async function sendDraft(store: string, rolloutId: string, token?: string): Promise<void> {
  const key = draftKey(store, rolloutId);
  const draft = draftAt(key);
  const fields = annotationIn(draft);
  const said = JSON.stringify(fields);
  // The record keeps its id while the draft says the same, so that a second try stores nothing twice.
  const tried = draft.tried?.said === said ? draft.tried : { said, uuid: randomUuid() };
  changeDraft(key, { tried });
  await add(store, annotationRecord(rolloutId, fields, tried.uuid), token ?? savedWriteToken() ?? savedToken());
  if (token) saveWriteToken(token);
  dropDraft(key);
  forgetAnswers();
}

async function add(store: string, record: RecordInput, token: string | null): Promise<void> {
  // An annotation of a rollout that was rewound meanwhile would become a rollout of its own.
  const records = await new StoreReader(store).trajectory(String(record.rollout_id), ['id']);
  if (records.length === 0) throw new RolloutStoreError('NOT_FOUND', 'This rollout is no longer in the store.');
  const adding = { query: { flush: true }, body: { records: [record] } };
  await requestWith(token, `${storePath(store)}/records`, adding).catch((error) => {
    if (!hasCode(error, 'OVERLOADED')) throw error;
    throw new RolloutStoreError('OVERLOADED', `${error.message} Saving again will not store it twice.`);
  });
}

/** A token for one rollout may take no other kind of id. A page that came by plain HTTP has no `crypto.randomUUID`. */
const randomUuid = (): string =>
  'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replace(/x/g, () =>
    (Number(crypto.getRandomValues(new Uint8Array(1))[0]) % 16).toString(16),
  );
