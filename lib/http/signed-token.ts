// A signed token carries what it grants, so nothing is stored and nothing is looked up. Its key is the admin token
// that asked for it: withdrawing that token revokes every token that it signed.

import { createHmac, timingSafeEqual } from 'node:crypto';
import type { SignedAccess } from '../shapes/tokens.ts';

export interface Grant {
  readonly access: SignedAccess;
  /** A name, or a prefix that ends in `*`. */
  readonly stores: string;
  /** An id, or a prefix that ends in `*`. */
  readonly rollouts?: string;
  readonly expiresMs: number;
}

const PREFIX = 'rst1';
const FORM = new RegExp(`^(${PREFIX}\\.([\\w-]+))\\.([\\w-]{43})$`);

const signatureOf = (text: string, key: string): string => createHmac('sha256', key).update(text).digest('base64url');

export function signToken(grant: Grant, adminToken: string): string {
  const text = `${PREFIX}.${Buffer.from(JSON.stringify(grant)).toString('base64url')}`;
  return `${text}.${signatureOf(text, adminToken)}`;
}

/** Undefined unless one of `adminTokens` signed exactly this text. The grant may have expired. */
export function grantOf(token: string, adminTokens: readonly string[]): Grant | undefined {
  const [, text, encoded, signature] = FORM.exec(token) ?? [];
  if (!text || !encoded || !signature) return undefined;
  const isSigned = adminTokens.some((key) =>
    timingSafeEqual(Buffer.from(signature), Buffer.from(signatureOf(text, key))),
  );
  return isSigned ? JSON.parse(Buffer.from(encoded, 'base64url').toString()) : undefined;
}
