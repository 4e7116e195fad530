import * as z from 'zod/mini';

/** What the OpenAPI document says of a shape, beyond its type. */
export const NOTES = z.registry<z.core.JSONSchemaMeta>();

export function noted<T extends z.ZodMiniType>(shape: T, note: z.core.JSONSchemaMeta): T {
  NOTES.add(shape as z.ZodMiniType, note);
  return shape;
}

/** A copy, so that a shape which is used in several places can be described in each. */
export const described = <T extends z.ZodMiniType>(shape: T, description: string): T =>
  noted(z.clone(shape), { description });

export const optional = <T extends z.ZodMiniType>(shape: T, description: string): z.ZodMiniOptional<T> =>
  noted(z.optional(shape), { description });

export const count = (description: string): z.ZodMiniInt => noted(z.int(), { description });
