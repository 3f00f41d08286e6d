import { join } from 'node:path';
import { build } from 'esbuild';
import { root, scratch } from './process.js';

/** Bundles a program that imports the package by name, with the sources of that checkout, and gives the file. */
export async function buildProgram(source: string, checkout = root): Promise<string> {
  const outfile = join(scratch(), 'operator.mjs');
  await build({
    stdin: { contents: source, resolveDir: checkout, loader: 'ts' },
    alias: {
      'kube-inventory': './src/index.ts',
      'kube-inventory/testing': './src/testing/index.ts',
      'kube-inventory/helm': './src/helm/index.ts',
      'kube-inventory/operator': './src/operator/index.ts',
    },
    banner: { js: "import{createRequire as __r}from'node:module';const require=__r(import.meta.url);" },
    absWorkingDir: checkout,
    bundle: true,
    format: 'esm',
    platform: 'node',
    outfile,
  });
  return outfile;
}
