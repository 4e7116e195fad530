// Small files that have no checksum of their own are stored as gzip, which has one. They are not compressed.

import { gunzipSync, gzipSync } from 'node:zlib';

export const withChecksum = (body: Uint8Array): Uint8Array => gzipSync(body, { level: 0 });

/** Throws if it has changed. */
export const checkedBody = (file: Uint8Array): Uint8Array => gunzipSync(file, { chunkSize: Math.max(64, file.length) });
