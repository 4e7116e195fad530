import { observeRoutes } from '../lib/http/routes/observe.ts';
import { s3Signer } from '../lib/http/s3-urls.ts';
import { type ViewerFiles, viewerApp } from '../lib/http/viewer.ts';
import { httpHandler } from '../lib/lambda/http-handler.ts';
import { functionRuntime } from '../lib/lambda/runtime.ts';

/** Filled in when the function is bundled. */
declare const VIEWER_FILES: ViewerFiles;

const runtime = functionRuntime(process.env);
const viewer = viewerApp(() => VIEWER_FILES, s3Signer(runtime.objects));

export const handler = httpHandler(observeRoutes, runtime, process.env, viewer);
