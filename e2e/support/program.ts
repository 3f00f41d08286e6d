import { join } from 'node:path';
import { build } from 'esbuild';
import { root, scratch } from './process.js';

/** Bundles a program that imports the package by name, and gives the file. */
export async function buildProgram(source: string): Promise<string> {
  const outfile = join(scratch(), 'operator.mjs');
  await build({
    stdin: { contents: source, resolveDir: root, loader: 'ts' },
    alias: { 'kube-inventory': './src/index.ts', 'kube-inventory/operator': './src/operator/index.ts' },
    banner: { js: "import{createRequire as __r}from'node:module';const require=__r(import.meta.url);" },
    absWorkingDir: root,
    bundle: true,
    format: 'esm',
    platform: 'node',
    outfile,
  });
  return outfile;
}
