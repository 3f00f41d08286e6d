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

// client-node's kubeconfig reader imports all of these, and most runs call none. Each is replaced by
// functions that load the real thing from a file of its own when they are first called.
const DEFERRED = {
  'openid-client': ['discovery', 'refreshTokenGrant'],
  'jsonpath-plus': ['JSONPath'],
  'socks-proxy-agent': ['SocksProxyAgent'],
  hpagent: ['HttpProxyAgent', 'HttpsProxyAgent'],
};
// These serve only its generated API clients, which the command does not use.
const DROPPED = {
  './gen/index.js': ['createConfiguration', 'ServerConfiguration'],
  'node-fetch': ['Headers'],
};

const deferred = (name) => `export function ${name}(...args) {
  const real = loadBeside('./deferred.cjs').${name};
  return new.target ? new real(...args) : real(...args);
}`;

const slimKubeconfig = {
  name: 'slim-kubeconfig',
  setup(plugin) {
    plugin.onResolve({ filter: /./ }, ({ path, importer }) =>
      /client-node.dist.(config|\w+_auth)\.js$/.test(importer) && (path in DEFERRED || path in DROPPED)
        ? { path, namespace: 'slim' }
        : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: 'slim' }, ({ path }) => ({
      contents: DEFERRED[path]?.map(deferred).join('\n') ?? `export let ${DROPPED[path].join(', ')};`,
    }));
  },
};

// Importing a built-in module evaluates each of its lazy exports: for node:http, a whole WebSocket client.
// Requiring it does not.
const requireBuiltins = {
  name: 'require-builtins',
  setup(plugin) {
    plugin.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

const common = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  minifySyntax: true,
  logLevel: 'warning',
};

await Promise.all([
  build({
    ...common,
    entryPoints: { inventory: 'src/cli/main.ts' },
    outdir: 'dist/bin',
    splitting: true,
    format: 'esm',
    plugins: [slimKubeconfig, requireBuiltins],
    define: { PACKAGE_VERSION: JSON.stringify(require('../package.json').version) },
    banner: {
      js: "import{createRequire as __r}from'node:module';const require=__r(import.meta.url),loadBeside=require;",
    },
  }),
  build({
    ...common,
    stdin: {
      contents: Object.entries(DEFERRED)
        .map(([path, names]) => `export { ${names.join(', ')} } from '${path}';`)
        .join('\n'),
      resolveDir: 'node_modules/@kubernetes/client-node',
    },
    outfile: 'dist/bin/deferred.cjs',
    format: 'cjs',
  }),
]);
chmodSync('dist/bin/inventory.js', 0o755);
