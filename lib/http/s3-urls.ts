import type { S3Store } from '../storage/s3.ts';
import { URL_LIFETIME_SECS, type UrlSigner } from './transfers.ts';

export function s3Signer(objects: S3Store): UrlSigner {
  return (request) => objects.presign(request, URL_LIFETIME_SECS);
}
