import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { buildSync } from 'esbuild';
import type { ViewerFiles } from '../lib/http/viewer.ts';

/** Writes dist/viewer: the files that are served, by their paths, and the licences of the packages in them. */
export default function buildViewer(): void {
  const { outputFiles, metafile } = buildSync({
    entryPoints: ['clients/viewer/main.tsx', 'clients/viewer/styles/index.css'],
    outdir: 'dist/viewer',
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
    target: ['chrome123', 'firefox124', 'safari17.5'],
  });
  const [script = '', styles = ''] = outputFiles.map(({ text }) => text);
  const files: ViewerFiles = {
    '/': readFileSync('clients/viewer/index.html', 'utf8'),
    '/viewer.js': script,
    '/viewer.css': styles,
    '/icon.svg': readFileSync('clients/viewer/icon.svg', 'utf8'),
  };
  mkdirSync('dist/viewer', { recursive: true });
  writeFileSync('dist/viewer/files.json', JSON.stringify(files));
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  const licences = [...new Set(packages)].map((folder) => {
    const name = readdirSync(folder).find((file) => file.startsWith('LICENSE'));
    return `${basename(folder)}\n\n${readFileSync(`${folder}/${name}`)}`;
  });
  writeFileSync('dist/viewer/LICENSES.txt', licences.join('\n\n'));
}
