// Records what a release stores, as the fixtures of the tests beside this file.
// Run it with: node --import tsx e2e/compat/record.ts CHECKOUT, where CHECKOUT is that release, built.
import { copyFileSync, cpSync, mkdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import {
  configMap,
  deployment,
  fiveKinds,
  job,
  manifestFile,
  namespaceObject,
  role,
} from '../support/objects.js';
import { run, succeed } from '../support/process.js';
import { buildProgram } from '../support/program.js';
import { startProxy } from '../support/proxy.js';
import { script, withControlPlane } from '../support/script.js';
import { recordHooks } from './record-hooks.js';
import { recordWebApps } from './record-webapp.js';
import { FIXTURES, saveRecording, stored } from './recording.js';

const checkout = resolve(process.argv[2]);
const command = join(checkout, 'dist/bin/inventory.js');
const annotated = (key: string, value: string) => ({
  metadata: { annotations: { [`kube-inventory.dev/${key}`]: value } },
});
const applyArgs = (namespace: string, manifests: Json[]) => [
  ...[command, 'apply', 'web'],
  ...['-n', namespace, '-f', manifestFile(manifests)],
];

async function applied(plane: Plane, namespace: string, manifests: Json[]) {
  await plane.admin.create(namespaceObject(namespace));
  await succeed(plane.run(process.execPath, applyArgs(namespace, manifests)));
  return { manifests, ...(await stored(plane.admin, namespace, manifests)) };
}

async function halfDone(plane: Plane) {
  const named = (...names: string[]) => names.map((name) => configMap(name, 'half-done'));
  await applied(plane, 'half-done', named('kept', 'dropped'));
  const manifests = named('kept', 'new-1', 'new-2');
  const proxy = await startProxy(plane);
  proxy.rule({ match: { method: 'PATCH' }, nth: 1, after: () => running.kill() });
  const flags = ['--concurrency', '1', '--lock-ttl', '1s'];
  const running = proxy.run(process.execPath, [...applyArgs('half-done', manifests), ...flags]);
  await running;
  proxy.close();
  return { manifests, ...(await stored(plane.admin, 'half-done', [...manifests, ...named('dropped')])) };
}

async function ofOperator(plane: Plane) {
  const outfile = await buildProgram(readFileSync(join(checkout, 'examples/operator.js'), 'utf8'), checkout);
  const { admin } = plane;
  await admin.create(namespaceObject('ledgers'));
  const owner = await admin.create(namespaceObject('shop', { metadata: { labels: { team: 'red' } } }));
  const running = plane.run(process.execPath, [outfile, 'ledgers']);
  await eventually(() => running.output.stdout.includes('shop Applied'));
  await running.kill('SIGTERM');
  const members = [
    { apiVersion: 'v1', kind: 'ResourceQuota', name: 'team', namespace: 'shop' },
    { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'see-shop' },
  ];
  return { owner: await admin.get(owner), ...(await stored(plane.admin, 'ledgers', members)) };
}

await script(async () => {
  const { stdout } = await succeed(run('git', ['rev-parse', '--short=7', 'HEAD'], { cwd: checkout }));
  const folder = join(FIXTURES, stdout.trim());
  mkdirSync(folder, { recursive: true });
  copyFileSync(join(checkout, 'examples/operator.js'), join(folder, 'operator.js'));
  cpSync(join(checkout, 'examples/webapp'), join(folder, 'webapp'), { recursive: true });
  await withControlPlane(async (plane) => {
    const withNulls = deployment('scaled', 'plain', annotated('ignore-fields', '/spec/replicas'));
    withNulls.spec.template.metadata.creationTimestamp = withNulls.spec.template.spec.nodeSelector = null;
    const plain = [
      ...fiveKinds(5, 'plain'),
      withNulls,
      configMap('seed', 'plain', annotated('once', 'true')),
      job('migrate', 'plain', { spec: { suspend: true } }),
    ];
    // Long names pass the size at which a ledger is gzipped with few objects.
    const long = Array.from({ length: 140 }, (_, index) => role(`${index}-`.padEnd(4000, 'x'), 'gzipped'));
    saveRecording(join(folder, 'plain.json'), await applied(plane, 'plain', plain));
    saveRecording(join(folder, 'gzipped.json.gz'), await applied(plane, 'gzipped', long));
    saveRecording(join(folder, 'half-done.json'), await halfDone(plane));
    saveRecording(join(folder, 'operator.json'), await ofOperator(plane));
    const others = { ...(await recordHooks(plane, command)), ...(await recordWebApps(plane, checkout)) };
    for (const [name, recording] of Object.entries(others))
      saveRecording(join(folder, `${name}.json.gz`), recording);
  });
});
