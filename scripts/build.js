// Builds the library with tsc and bundles the command, which then starts without resolving any package.
// `--command-only` skips tsc, for runs that need only the command.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';
import { licenceNotices } from './licences.js';

const require = createRequire(import.meta.url);

if (!process.argv.includes('--command-only')) {
  rmSync('dist', { recursive: true, force: true });
  execFileSync(process.execPath, [require.resolve('typescript/bin/tsc')], { stdio: 'inherit' });
  // These two ship only inside the bundle.
  for (const folder of ['dist/cli', 'dist/bundle']) rmSync(folder, { recursive: true, force: true });
}

// client-node's KubeConfig imports all of these, and the command never reaches them: it uses no generated
// API client, and src/kube has its own proxies and OIDC refresh.
const UNUSED = {
  './gen/index.js': ['createConfiguration', 'ServerConfiguration'],
  'node-fetch': ['Headers'],
  'openid-client': ['discovery', 'refreshTokenGrant'],
  'socks-proxy-agent': ['SocksProxyAgent'],
  hpagent: ['HttpProxyAgent', 'HttpsProxyAgent'],
};
// Only the old gcp and azure auth providers call this, so it is loaded from a file of its own when they do.
const DEFERRED_JSONPATH = `export const JSONPath = (query) => loadBeside('./jsonpath.cjs').JSONPath(query);`;

const slimKubeconfig = {
  name: 'slim-kubeconfig',
  setup(plugin) {
    plugin.onResolve({ filter: /./ }, ({ path, importer }) =>
      /client-node.dist.(config|\w+_auth)\.js$/.test(importer) && (path in UNUSED || path === 'jsonpath-plus')
        ? { path, namespace: 'slim' }
        : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: 'slim' }, ({ path }) => ({
      contents: path in UNUSED ? `export let ${UNUSED[path].join(', ')};` : DEFERRED_JSONPATH,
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
  metafile: true,
};

const results = await Promise.all([
  build({
    ...common,
    entryPoints: { inventory: 'src/cli/main.ts', complete: 'src/cli/completion/main.ts' },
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
      contents: "export { JSONPath } from 'jsonpath-plus';",
      resolveDir: 'node_modules/@kubernetes/client-node',
    },
    outfile: 'dist/bin/jsonpath.cjs',
    format: 'cjs',
  }),
]);
if (results.some(({ warnings }) => warnings.length > 0)) throw new Error('The build has warnings.');
const bundled = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
writeFileSync('dist/bin/THIRD-PARTY-LICENSES.txt', licenceNotices(bundled));
for (const entry of ['inventory', 'complete']) chmodSync(`dist/bin/${entry}.js`, 0o755);
