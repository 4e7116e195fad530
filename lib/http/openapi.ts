import * as z from 'zod/mini';
import { STATUS_OF } from '../base/errors.ts';
import { described } from '../shapes/described.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { RECORD_SCHEMAS } from './record-schemas.ts';
import { JSON_TYPE } from './replies.ts';
import { API_PREFIX, type Body, type Route } from './route.ts';

const ErrorReply = z.object({
  error: z.object({
    code: z.enum(Object.keys(STATUS_OF)),
    message: z.string(),
    write_token: described(z.optional(z.string()), 'The records are durable, and only making them visible failed.'),
    record: described(z.optional(z.int()), 'The index, in the add, of the one record that the error is about.'),
    timed_out: described(z.optional(z.boolean()), 'The read ran out of time, and a retry would too.'),
  }),
});

export function openApiDocument(routes: readonly Route<TableRuntime>[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = API_PREFIX + route.path;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Rollout Store', version: '1' },
    paths,
    components: {
      schemas: { ...RECORD_SCHEMAS, Error: jsonSchema(ErrorReply) },
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' }, basic: { type: 'http', scheme: 'basic' } },
    },
  };
}

function operation({ path, access, summary, query = {}, body, status, reply }: Route<TableRuntime>): object {
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries(query).map(([name, { type, description, isRequired, choices }]) => ({
    name,
    in: 'query',
    description,
    required: isRequired,
    schema: { type, enum: choices },
  }));
  return {
    summary,
    description: access === 'none' ? 'Needs no token.' : `Needs a token with ${access} access, where tokens are set.`,
    security: access === 'none' ? [] : [{ bearer: [] }, { basic: [] }],
    parameters: [...inPath, ...inQuery],
    requestBody: body && { content: content(body) },
    responses: {
      [status ?? 200]: { description: 'Done.', content: reply && content(reply) },
      303: { description: 'The reply is over 4 MiB. GET it from Location, with no token.' },
      default: {
        description: 'Refused or failed.',
        content: { [JSON_TYPE]: { schema: { $ref: '#/components/schemas/Error' } } },
      },
    },
  };
}

function content({ json, otherTypes = [] }: Body): object {
  return {
    ...(json && { [JSON_TYPE]: { schema: jsonSchema(json) } }),
    ...Object.fromEntries(otherTypes.map((type) => [type, {}])),
  };
}

function jsonSchema(schema: z.ZodMiniType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: 'input' });
  return rest;
}
