import type * as z from 'zod/mini';
import { invalid, quote } from '../base/errors.ts';

/** An unknown key is refused: a misspelt `dry_run` would otherwise hide records. */
export function parseRequest<Shape extends z.ZodMiniObject>(shape: Shape, body: unknown): z.infer<Shape> {
  const { data, error } = shape.safeParse(body);
  if (!error) return data;
  const [issue] = error.issues;
  if (issue?.path.length) throw invalid(`${issue.path.join('.')}: ${issue.message}`);
  const fault = issue?.code === 'unrecognized_keys' ? `unknown key ${quote(issue.keys[0] ?? '')}` : 'not an object';
  throw invalid(`body: ${fault}; this route takes ${Object.keys(shape.shape).join(', ')}`);
}
