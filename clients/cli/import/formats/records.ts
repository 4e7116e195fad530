import { naming } from '../../../../lib/record/bad-value.ts';
import { recordJson } from '../../../../lib/record/json/output.ts';
import { readJsonRecord } from '../../../../lib/record/json/record.ts';
import { JsonScanner } from '../../../../lib/record/json/scanner.ts';
import { prepareJson } from '../../../typescript/outgoing.ts';
import type { Format } from '../format.ts';

/** The store's own records, as `export` writes them. They keep their ids, and every digit that a store keeps. */
export const records: Format = {
  keys: ['rollout_id'],
  read(_row, { bytes, dataset, step }) {
    if (!bytes) throw new Error('records are imported from JSONL; export them with --format jsonl');
    if (dataset === undefined && step === undefined && !bytes.includes(0x0a)) return prepareJson(bytes, 'record');
    const row = naming('record', () => readJsonRecord(new JsonScanner(bytes)));
    return prepareJson(recordJson({ ...row, dataset: dataset ?? row.dataset, step: step ?? row.step }), 'record');
  },
};
