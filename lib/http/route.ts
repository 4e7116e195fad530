import type * as z from 'zod/mini';
import type { Runtime } from '../store/state/runtime.ts';
import type { Sealer } from '../store/write/add.ts';
import type { Access, Caller } from './caller.ts';
import type { QueryShape, QueryValues } from './parameters.ts';
import type { UrlRequest, UrlSigner } from './transfers.ts';

export const API_PREFIX = '/api/v1';
export const STORE = '/rollouts/{name}';

export interface Services<R extends Runtime = Runtime> {
  readonly runtime: R;
  readonly sealer: Sealer;
  readonly signer: UrlSigner;
}

export interface Call<R extends Runtime, Query> extends Services<R> {
  readonly request: Request;
  /** Has the route's access, and reaches the store in its path. A route that names stores elsewhere checks those. */
  readonly caller: Caller;
  /** The store's name, on routes under one. */
  readonly name: string;
  readonly param: (name: string) => string;
  readonly query: Query;
  readonly signUrl: (request: Omit<UrlRequest, 'origin'>) => Promise<string>;
}

/** The forms of a request's or a reply's body, for the OpenAPI document. */
export interface Body {
  readonly json?: z.ZodMiniType;
  readonly otherTypes?: readonly string[];
}

/** One definition, from which the server's route, the gateway's, the token it needs and its OpenAPI entry follow. */
export interface Route<R extends Runtime = Runtime, Shape extends QueryShape = QueryShape> {
  readonly method: 'GET' | 'POST' | 'DELETE';
  /** Under the API prefix, with parameters in braces. */
  readonly path: string;
  readonly access: Access;
  readonly summary: string;
  readonly query?: Shape;
  readonly status?: 201 | 204;
  readonly body?: Body;
  readonly reply?: Body;
  /** Answers a whole response, a `Payload`, or the value of a JSON one. */
  handle(call: Call<R, QueryValues<Shape>>): Promise<Response | object | undefined>;
}

/** `routeOn<R>()` defines routes that need an `R`, and infers each one's query from its shape. */
export function routeOn<R extends Runtime>(): <Shape extends QueryShape = Record<never, never>>(
  route: Route<R, Shape>,
) => Route<R> {
  return (route) => route as Route<R>;
}
