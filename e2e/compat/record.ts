// Records what a release stores, as the fixtures of compatibility.test.ts.
// Run it with: node --import tsx e2e/compat/record.ts CHECKOUT, where CHECKOUT is that release, built.
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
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
import { root, run, succeed } from '../support/process.js';
import { buildProgram } from '../support/program.js';
import { startProxy } from '../support/proxy.js';
import { script, withControlPlane } from '../support/script.js';
import { saveRecording } from './recording.js';

const checkout = resolve(process.argv[2]);
const annotated = (key: string, value: string) => ({
  metadata: { annotations: { [`kube-inventory.dev/${key}`]: value } },
});
const applyArgs = (namespace: string, manifests: Json[]) => [
  ...[join(checkout, 'dist/bin/inventory.js'), 'apply', 'web'],
  ...['-n', namespace, '-f', manifestFile(manifests)],
];

/** The ledger of a namespace, and those of these objects that exist. */
async function stored({ admin }: Plane, namespace: string, objects: Json[]) {
  const [ledger] = await admin.list('v1', 'ConfigMap', namespace, 'kube-inventory.dev/ledger');
  const live = await Promise.all(objects.map((object) => admin.get(object)));
  return { ledger, objects: live.filter(Boolean) };
}

async function applied(plane: Plane, namespace: string, manifests: Json[]) {
  await plane.admin.create(namespaceObject(namespace));
  await succeed(plane.run(process.execPath, applyArgs(namespace, manifests)));
  return { manifests, ...(await stored(plane, namespace, manifests)) };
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
  return { manifests, ...(await stored(plane, 'half-done', [...manifests, ...named('dropped')])) };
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
  return { owner: await admin.get(owner), ...(await stored(plane, 'ledgers', members)) };
}

await script(async () => {
  const { stdout } = await succeed(run('git', ['rev-parse', '--short=7', 'HEAD'], { cwd: checkout }));
  const folder = join(root, 'e2e/fixtures', stdout.trim());
  mkdirSync(folder, { recursive: true });
  copyFileSync(join(checkout, 'examples/operator.js'), join(folder, 'operator.js'));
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
  });
});
