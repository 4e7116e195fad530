import * as z from 'zod/mini';
import { STATUS_OF } from '../base/errors.ts';
import { noted, optional } from './described.ts';

const error = z.object({
  code: z.enum(Object.keys(STATUS_OF)),
  message: z.string(),
  write_token: optional(z.string(), 'The records are durable, and only making them visible failed.'),
  record: optional(z.int(), 'The index, in the add, of the one record that the error is about.'),
  timed_out: optional(z.boolean(), 'The read ran out of time, and a retry would too.'),
});

export const ErrorReply = noted(z.object({ error }), { id: 'Error' });
