// Builds the library with tsc and bundles the command, which then starts without resolving any package.
// `--command-only` skips tsc, for runs that need only the command.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);

if (!process.argv.includes('--command-only')) {
  rmSync('dist', { recursive: true, force: true });
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc')], { stdio: 'inherit' });
  // These two ship only inside the bundle.
  for (const folder of ['dist/cli', 'dist/bundle']) rmSync(folder, { recursive: true, force: true });
}

await build({
  entryPoints: { inventory: 'src/cli/main.ts' },
  outdir: 'dist/bin',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  minifySyntax: true,
  define: { PACKAGE_VERSION: JSON.stringify(require('../package.json').version) },
  banner: { js: "import{createRequire as __r}from'node:module';const require=__r(import.meta.url);" },
  logLevel: 'warning',
});
chmodSync('dist/bin/inventory.js', 0o755);
