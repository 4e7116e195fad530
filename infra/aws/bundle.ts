import { constants, copyFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AssetHashType, DockerImage } from 'aws-cdk-lib';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { type BuildOptions, buildSync } from 'esbuild';
import type { FunctionName } from '../../lib/http/routes/all.ts';
import { PACKAGE_ROOT, readViewer } from '../viewer-files.ts';
import { LANCE_BINARY, lanceBinary } from './lance-binary.ts';

/** Sources in a checkout, and their compiled forms in the package. */
const FUNCTIONS = join(import.meta.dirname, '../../functions');
/** Lambda takes 262 MB unzipped. The rest is room for the next LanceDB. */
const MAX_BUNDLE_BYTES = 250_000_000;

export const BUNDLING = {
  bundle: true,
  platform: 'node',
  target: 'node24',
  format: 'cjs',
  // The ES builds of the AWS SDK shake down to the few commands in use.
  mainFields: ['module', 'main'],
  minify: true,
  external: ['*.node', '@lancedb/lancedb-*', 'openai', '@huggingface/transformers'],
} satisfies BuildOptions;

/** Bundles a function with the local esbuild, so no Docker is needed. */
export function functionCode(name: FunctionName): Code {
  const tryBundle = (directory: string): boolean => {
    writeBundle(name, directory);
    return true;
  };
  return Code.fromAsset(FUNCTIONS, {
    assetHashType: AssetHashType.OUTPUT,
    // The CDK demands an image, and tells bundles apart by their options. Neither is ever run.
    bundling: { image: DockerImage.fromRegistry('unused'), command: [name], local: { tryBundle } },
  });
}

/** Writes `index.js`, and beside it the Lance binary if the function's imports reach Lance. */
export function writeBundle(name: FunctionName, directory: string, maxBytes = MAX_BUNDLE_BYTES): void {
  const entryPoints = [join(FUNCTIONS, name)];
  const define = name === 'observe' ? { VIEWER_FILES: JSON.stringify(readViewer()) } : undefined;
  const { outputFiles, metafile } = buildSync({ ...BUNDLING, entryPoints, define, write: false, metafile: true });
  writeFileSync(join(directory, 'index.js'), outputFiles[0]?.contents ?? '');
  // Without this, Node would take the module type from whatever package.json lies above.
  writeFileSync(join(directory, 'package.json'), '{"type":"commonjs"}\n');
  if (Object.keys(metafile.inputs).some((input) => input.includes('@lancedb/lancedb/'))) {
    copyFileSync(lanceBinary(PACKAGE_ROOT), join(directory, LANCE_BINARY), constants.COPYFILE_FICLONE);
  }
  const bytes = readdirSync(directory).reduce((total, file) => total + statSync(join(directory, file)).size, 0);
  if (bytes > maxBytes)
    throw new Error(`The ${name} bundle has ${bytes} bytes, and may have ${maxBytes}; drop a dependency`);
}
