import * as z from 'zod/mini';
import { NOTES } from '../shapes/described.ts';
import { ErrorReply } from '../shapes/error.ts';
import type { TableRuntime } from '../store/state/runtime.ts';
import { JSON_TYPE } from './replies.ts';
import { API_PREFIX, type Route } from './route.ts';

type Schema = z.core.JSONSchema.BaseSchema;

export function openApiDocument(routes: readonly Route<TableRuntime>[]): string {
  const schemas = {};
  /** The shapes that have an id go among the components. */
  const schemaOf = (shape: z.core.$ZodType): Schema => {
    const { $schema: _, $defs, ...schema } = z.toJSONSchema(shape, { io: 'input', metadata: NOTES });
    Object.assign(schemas, $defs);
    return schema;
  };
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = API_PREFIX + route.path;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route, schemaOf) };
  }
  const securitySchemes = { bearer: { type: 'http', scheme: 'bearer' }, basic: { type: 'http', scheme: 'basic' } };
  const info = { title: 'Rollout Store', version: '1' };
  const document = { openapi: '3.1.0', info, paths, components: { schemas, securitySchemes } };
  return JSON.stringify(document).replaceAll('#/$defs/', '#/components/schemas/');
}

function operation(route: Route<TableRuntime>, schemaOf: (shape: z.core.$ZodType) => Schema): object {
  const { path, access, summary, query, body, rawBody, status = 200, reply, replyType } = route;
  const content = (json?: z.ZodMiniType, types: readonly string[] = []): object => ({
    ...Object.fromEntries(types.map((type) => [type, {}])),
    ...(json && { [JSON_TYPE]: { schema: schemaOf(json) } }),
  });
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries(query?.shape ?? {}).map(([name, shape]) => {
    const { description, ...schema } = schemaOf(shape);
    // An object is spelled as JSON, and a list with commas.
    const spelling = schema.type === 'object' ? { content: { [JSON_TYPE]: { schema } } } : { schema, explode: false };
    return { name, in: 'query', description, required: !(shape instanceof z.ZodMiniOptional), ...spelling };
  });
  return {
    summary,
    description: access === 'none' ? 'Needs no token.' : `Needs a token with ${access} access, where tokens are set.`,
    security: access === 'none' ? [] : [{ bearer: [] }, { basic: [] }],
    parameters: [...inPath, ...inQuery],
    requestBody: (body || rawBody) && { content: content(body ?? rawBody?.json, rawBody?.types) },
    responses: {
      [status]: { description: 'Done.', content: content(reply, replyType ? [replyType] : []) },
      303: { description: 'The reply is over 4 MiB. GET it from Location, with no token.' },
      default: { description: 'Refused or failed.', content: content(ErrorReply) },
    },
  };
}
