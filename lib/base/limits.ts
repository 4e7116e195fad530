import { RolloutStoreError } from './errors.ts';

export const MIB = 1024 * 1024;

/** What one request or reply may hold. The same on a laptop as on AWS, so that nothing works only at home. */
export const LIMITS = {
  /** Lambda's 6 MB, less the third that base64 adds. */
  wireBytes: 4 * MIB,
  decodedBytes: 128 * MIB,
  replyBytes: 256 * MIB,
  records: 100_000,
  payloads: 1000,
  nesting: 128,
  idBytes: 512,
  /** In one record. */
  metrics: 256,
  metricNameBytes: 128,
  /** In one add. A metric takes ten times as much memory as JSON, so the limit on bytes is not enough. */
  metricValues: 4_000_000,
  /** In one add. */
  relationships: 500_000,
  /** Of every kind and at any depth, in one record's `metadata`, and in those of one add. */
  metadataValues: 4_000_000,
  metadataValuesInAdd: 16_000_000,
  /** One record, as a reply spells it. The rest of a reply is room for its defaults, and for what stands around it. */
  recordJsonBytes: 255 * MIB,
  /** Of a regular expression on one text: a few seconds. Most patterns take next to none, however long the text. */
  patternSteps: 500_000_000,
} as const;

export function replyTooLarge(): RolloutStoreError {
  const message = `The reply would be over ${LIMITS.replyBytes / MIB} MiB; page with limit and from, or ask for fewer columns`;
  return new RolloutStoreError('TOO_LARGE', message);
}

/** How long a request goes on starting new work. An HTTP API gives up at 30 s. */
export const REQUEST_WORK_MS = 20_000;

/** The same for a scheduled job. A function runs for 15 minutes at most. */
export const JOB_WORK_MS = 12 * 60_000;

/** What an HTTP API on AWS takes in a request's line and headers together. */
export const URL_AND_HEADER_BYTES = 10_240;

export function urlTooLong(): RolloutStoreError {
  return new RolloutStoreError(
    'TOO_LARGE',
    `The URL and headers are too long: AWS takes ${URL_AND_HEADER_BYTES} bytes. ` +
      "Shorten them, or send a read's parameters as JSON to POST /api/v1/rollouts/{name}/query/<list>",
  );
}
