import type { TableRuntime } from '../../store/state/runtime.ts';
import { openApiDocument } from '../openapi.ts';
import { JSON_TYPE, Payload } from '../replies.ts';
import type { Route } from '../route.ts';
import { addRoutes } from './add.ts';
import { adminRoutes } from './admin.ts';
import { cleanupRoutes, flushRoutes } from './jobs.ts';
import { observeRoutes } from './observe.ts';
import { readRoutes } from './read.ts';
import { rejectedRoutes } from './rejected.ts';
import { runsRoute } from './runs.ts';
import { readTokenizerRoutes, setTokenizerRoute } from './tokenizer.ts';

const openApiRoute: Route<TableRuntime> = {
  method: 'GET',
  path: '/openapi.json',
  access: 'read',
  summary: 'Get this document',
  replyType: JSON_TYPE,
  handle: async () => new Payload(openApiDocument(ALL_ROUTES)),
};

/** The routes, by the function that serves them on AWS. */
export const ROUTES = {
  add: [...addRoutes, setTokenizerRoute],
  observe: observeRoutes,
  read: [...readRoutes, ...rejectedRoutes, ...readTokenizerRoutes, runsRoute, openApiRoute],
  admin: adminRoutes,
  flush: flushRoutes,
  cleanup: cleanupRoutes,
} satisfies Record<string, Route<TableRuntime>[]>;

export type FunctionName = keyof typeof ROUTES;

export const ALL_ROUTES: readonly Route<TableRuntime>[] = Object.values(ROUTES).flat();
