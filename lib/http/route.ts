import type * as z from 'zod/mini';
import type { Deadline } from '../base/clock.ts';
import type { Runtime } from '../store/state/runtime.ts';
import type { Sealer } from '../store/write/add.ts';
import type { Access, Caller } from './caller.ts';
import type { Payload } from './replies.ts';
import type { UrlRequest, UrlSigner } from './transfers.ts';

export const API_PREFIX = '/api/v1';
export const STORE = '/rollouts/{name}';

export interface Services<R extends Runtime = Runtime> {
  readonly runtime: R;
  readonly sealer: Sealer;
  readonly signer: UrlSigner;
  /** The most that a body or a reply carries without going through the bucket. By default, what Lambda does. */
  readonly wireBytes?: number;
  /** How long a job, a rewind, an erasure or a purge goes on starting new work. By default, as the gateway allows. */
  readonly workMs?: number;
}

export interface Call<R extends Runtime, Query = unknown, Body = unknown> extends Required<Services<R>> {
  readonly request: Request;
  /** Has the route's access, and reaches the store in its path. A route that names stores elsewhere checks those. */
  readonly caller: Caller;
  /** The store's name, on routes under one. */
  readonly name: string;
  readonly param: (name: string) => string;
  readonly query: Query;
  readonly body: Body;
  /** `workMs` after the request came. */
  readonly deadline: Deadline;
  readonly signUrl: (request: Omit<UrlRequest, 'origin'>) => Promise<string>;
}

/** One definition, from which the server's route and its checks, the gateway's, and its OpenAPI entry follow. */
export interface Route<
  R extends Runtime = Runtime,
  Query extends z.ZodMiniObject = z.ZodMiniObject,
  Body extends z.ZodMiniObject = z.ZodMiniObject,
  Reply extends z.ZodMiniType = z.ZodMiniType,
> {
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  /** Under the API prefix, with parameters in braces. */
  readonly path: string;
  readonly access: Access;
  readonly summary: string;
  readonly query?: Query;
  /** A JSON body, which is checked before the handler gets it. */
  readonly body?: Body;
  /** A body that the handler reads by itself: its shape as JSON, and all its media types. */
  readonly rawBody?: { readonly json?: z.ZodMiniType; readonly types?: readonly string[] };
  readonly status?: 201 | 204;
  readonly reply?: Reply;
  /** A media type other than JSON in which the reply comes, or may be asked for. */
  readonly replyType?: string;
  handle(call: Call<R, z.output<Query>, z.output<Body>>): Promise<Response | Payload | NoInfer<z.output<Reply>>>;
}

/** `routeOn<R>()` defines routes that need an `R`, and infers the types of each one's handler from its shapes. */
export function routeOn<R extends Runtime>() {
  return <Query extends z.ZodMiniObject, Body extends z.ZodMiniObject, Reply extends z.ZodMiniType>(
    route: Route<R, Query, Body, Reply>,
  ) => route as Route<R>;
}
