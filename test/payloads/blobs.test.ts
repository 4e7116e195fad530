import { describe, expect, test } from 'vitest';
import { describeBackends, folderBackend } from '../support/backends.ts';
import { record } from '../support/records.ts';
import { expectRefusal } from '../support/refusal.ts';
import { serveStore } from '../support/serve.ts';
import { blobOf, MULTIPART_TYPE, metadataPart, multipart, type Part, post, sha256 } from './requests.ts';

// Not UTF-8, and with the line ends and dashes that frame a part.
const AWKWARD = Buffer.from('\r\n\xff\xfe\x80\x00\r\n--\r\n\r\n', 'latin1');
const [full, empty, absent] = [record('full'), record('empty'), record('absent')];

describeBackends('a payload', (backend) => {
  const inline = [{ ...full, binary_payload: AWKWARD.toString('base64') }, { ...empty, binary_payload: '' }, absent];

  test.for([
    { form: 'base64', type: 'application/json', body: JSON.stringify({ records: inline }) },
    {
      form: 'multipart with no filename',
      type: MULTIPART_TYPE,
      body: multipart([metadataPart([full, empty, absent]), ['1', ''], ['0', AWKWARD]]),
    },
  ])('sent as $form comes back byte for byte, and empty differs from absent', async ({ type, body }) => {
    const store = await serveStore(backend.newEnv());
    expect(await post(store, type, body)).toMatchObject({ status: 201 });
    await store.cleanup();
    expect(await blobOf(store, 'full')).toEqual(AWKWARD);
    expect(await blobOf(store, 'empty')).toHaveLength(0);
    for (const id of ['absent', 'unknown']) expectRefusal(await store.send('GET', `/records/${id}/blob`), 'NOT_FOUND');
    const { records } = await store.list();
    expect(records.map(({ payload_size }) => payload_size)).toEqual([AWKWARD.length, 0, undefined]);
    expect(records[0]).toHaveProperty('payload_checksum', `sha256:${sha256(AWKWARD)}`);
    expect(records[0]).not.toHaveProperty('binary_payload');
  });
});

describe('a bad multipart body is a 400, and nothing is written', () => {
  const [plain, sized] = [metadataPart([full]), metadataPart([{ ...full, payload_size: 4 }])];
  const part = (name: string): Part => [name, 'abc'];

  test.for([
    { fault: 'a size that differs', body: multipart([sized, part('0')]), mention: 'the payload has 3 bytes' },
    { fault: 'a missing index', body: multipart([sized]), mention: 'no part is named "0"' },
    { fault: 'a repeated index', body: multipart([plain, part('0'), part('0')]), mention: 'given twice' },
    { fault: 'an index out of range', body: multipart([plain, part('1')]), mention: 'from 0 to 0' },
    { fault: 'a name that is no index', body: multipart([plain, part('length')]), mention: 'names no record' },
    { fault: 'metadata second', body: multipart([part('0'), plain]), mention: 'first part' },
    {
      fault: 'base64 as well as a part',
      body: multipart([metadataPart([{ ...full, binary_payload: '' }]), part('0')]),
      mention: 'given twice',
    },
    { fault: 'a body cut short', body: multipart([plain, part('0')]).subarray(0, -40), mention: 'not valid multipart' },
    { fault: 'no boundary', type: 'multipart/form-data', body: multipart([plain]), mention: 'boundary' },
  ])('$fault', async ({ type = MULTIPART_TYPE, body, mention }) => {
    const store = await serveStore(folderBackend.newEnv());
    expectRefusal(await post(store, type, body), 'INVALID_REQUEST', mention);
    expect(await store.counts()).toEqual([0, 0, 0]);
  });
});
