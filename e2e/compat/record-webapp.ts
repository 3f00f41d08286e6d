// Records the ledgers of examples/webapp, and of an operator with other settings, with the notes that they hold.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { load } from 'js-yaml';
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { startKubelet } from '../support/kubelet.js';
import { configMap, deployment, job, namespaceObject, object, secret, service } from '../support/objects.js';
import { reaches } from '../support/operator.js';
import { buildProgram } from '../support/program.js';
import { startProxy } from '../support/proxy.js';
import { stored, type Recording } from './recording.js';

const RETAINING = `
import { connect } from 'kube-inventory';
import { createReconciler, runController } from 'kube-inventory/operator';
const cluster = connect();
const reconcile = createReconciler(cluster, {
  ledgerNamespace: process.argv[2],
  settings: () => ({ retain: true, adoptLegacy: { kinds: ['ConfigMap'], selector: 'app=shop' } }),
  render: () => [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'kept' } }],
});
await runController(cluster, { apiVersion: 'example.com/v1', kind: 'WebApp', reconcile });
`;

export async function recordWebApps(plane: Plane, checkout: string): Promise<Record<string, Recording>> {
  const { admin } = plane;
  await admin.create(load(readFileSync(join(checkout, 'examples/webapp/crd.yaml'), 'utf8')));
  const example = await buildProgram(`import './examples/webapp/operator.ts';`, checkout);
  const backup = createServer((_, response) => response.end());
  await once(backup.listen(0, '127.0.0.1'), 'listening');
  const backupUrl = `http://127.0.0.1:${(backup.address() as AddressInfo).port}`;

  /** With `deletion`, the owner is deleted, and the operator is killed once its ledger has that note. */
  async function record(ns: string, program: string, deletion?: { propagationPolicy: string; note: string }) {
    const ledgers = `${ns}-ledgers`;
    for (const name of [ns, ledgers]) await admin.create(namespaceObject(name));
    const [kubelet, proxy] = [await startKubelet(plane, { namespace: ns }), await startProxy(plane)];
    const running = proxy.run(process.execPath, [program, ledgers, backupUrl]);
    const owner = await admin.create(
      object('example.com/v1', 'WebApp', 'shop', ns, { spec: { image: 'app:1' } }),
    );
    await reaches(admin, owner, 'Applied');
    if (deletion) {
      const noted = ({ method, body }: Json) =>
        method === 'PUT' && JSON.parse(JSON.parse(body).data?.owner ?? '{}')[deletion.note];
      const rule = proxy.rule({ match: noted, after: () => running.kill(), fault: 'lose-reply' });
      await admin.request('DELETE', await admin.path(owner), {
        propagationPolicy: deletion.propagationPolicy,
      });
      await eventually(() => rule.hits > 0);
      await running;
      await eventually(async () => (await admin.get(owner)).metadata.finalizers.length === 1);
    }
    await running.kill();
    proxy.close();
    await kubelet.stop();

    const objects = [
      ...[secret('kube-inventory-seed', ledgers), configMap('kept', ns), secret('shop-db', ns)],
      ...[service('shop-db', ns), object('apps/v1', 'StatefulSet', 'shop-db', ns), job('shop-migrate', ns)],
      ...[deployment('shop', ns), service('shop', ns)],
    ];
    const recording = { owner: await admin.get(owner), ...(await stored(admin, ledgers, objects)) };
    // The next operator would take it for its own.
    await admin.delete(owner);
    await admin.patch(owner, { metadata: { finalizers: null } });
    return [ns, recording];
  }

  const recordings = [
    await record('webapp-applied', example),
    await record('webapp-finalized', example, { propagationPolicy: 'Background', note: 'finalized' }),
    await record('webapp-orphaning', example, { propagationPolicy: 'Orphan', note: 'orphaning' }),
    await record('webapp-retained', await buildProgram(RETAINING, checkout)),
  ];
  backup.close();
  return Object.fromEntries(recordings);
}
