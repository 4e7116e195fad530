import { expect } from 'vitest';
import type { Reply } from './api.ts';

const STATUS_OF = {
  INVALID_REQUEST: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  FENCED: 409,
  TOO_LARGE: 413,
  INTERNAL: 500,
  OVERLOADED: 503,
};

/** Asserts that a reply is the documented error for `code`, with a message that holds each of `mentions`. */
export function expectRefusal({ status, body }: Reply, code: keyof typeof STATUS_OF, ...mentions: string[]): void {
  expect({ status, body }).toMatchObject({
    status: STATUS_OF[code],
    body: { error: { code, message: expect.stringMatching(/\w/) } },
  });
  for (const text of mentions) expect(body).toMatchObject({ error: { message: expect.stringContaining(text) } });
}
