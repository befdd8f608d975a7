// Joins the compiled page and Preact into the one script that the browser loads.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';

const licence = readFileSync(
  new URL('LICENSE', import.meta.resolve('preact/package.json')),
  'utf8',
);

await build({
  entryPoints: ['dist/page/main.js'],
  outdir: 'dist/browser',
  bundle: true,
  format: 'esm',
  banner: { js: `/*! This file includes Preact, under this licence:\n\n${licence}*/` },
});
