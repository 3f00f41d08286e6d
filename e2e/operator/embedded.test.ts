// Operators written on the library, each as a process of its own.
import { expect, test } from 'vitest';
import { admin, clusterRole, configMap, eventually, namespaceObject, object } from '../support/index.js';
import { plane, unique } from '../support/index.js';
import { exampleOperator, ownerKind, testProgram } from '../support/operator-library.js';
import { FINALIZER, reaches, readyOf, warningsAbout } from '../support/operator.js';

test('the example operator owns Namespaces, sees their deletion, and ends silently on SIGTERM', async () => {
  const operator = await testProgram(plane, exampleOperator(), [await admin.namespace()]);
  const name = unique('shop');
  const namespace = await admin.create(namespaceObject(name, { metadata: { labels: { team: 'red' } } }));
  const applied = await reaches(admin, namespace, 'Applied');
  expect(applied.metadata.finalizers).toEqual([FINALIZER]);
  expect(await admin.get(object('v1', 'ResourceQuota', 'team', name))).toBeDefined();

  const role = clusterRole(`see-${name}`);
  await admin.patch(namespace, { metadata: { labels: { team: 'blue' } } });
  await eventually(async () => (await admin.get(role)).metadata.labels.team === 'blue');
  await admin.delete(namespace);
  await admin.gone(namespace);
  expect(await admin.get(role)).toBeUndefined();

  const { code, stdout, stderr } = await operator.kill('SIGTERM');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout.split('\n').filter((line) => !line.startsWith(name))).toEqual(['']);
});

const withHooks = `
  import { KubeConfig } from '@kubernetes/client-node';
  import { connect } from 'kube-inventory';
  import { createReconciler, runController } from 'kube-inventory/operator';

  const [ledgerNamespace, apiVersion] = process.argv.slice(2);
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromDefault();
  const cluster = connect(kubeConfig);
  const reconcile = createReconciler(cluster, {
    ledgerNamespace,
    preflight({ spec }) {
      if (spec.breaks === 'preflight') throw 'no licence';
    },
    render: ({ metadata: { name } }) => [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: ledgerNamespace } }],
    async onStatus({ owner, objects, conditions, error }) {
      if (owner.spec.breaks === 'onStatus') throw new Error('the hook is broken');
      const said = { name: owner.metadata.name, objects: objects.length, reason: conditions[0].reason };
      console.log(JSON.stringify({ ...said, error: error && error.message }));
    },
  });
  await runController(cluster, { apiVersion, kind: 'Widget', reconcile });
`;

test('hooks get defined values, and one that throws fails one step of one cluster-scoped owner', async () => {
  const kind = await ownerKind(admin, undefined, 'Cluster');
  const operator = await testProgram(plane, withHooks, [kind.ledgerNamespace, kind.type.apiVersion]);
  const heard = () =>
    operator.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const refused = await kind.create('refused', { spec: { breaks: 'preflight' } });
  const broken = await kind.create('broken', { spec: { breaks: 'onStatus' } });
  const healthy = await kind.create('healthy');

  await eventually(async () => {
    expect(heard()).toContainEqual({
      name: 'refused',
      objects: 0,
      reason: 'PreflightFailed',
      error: 'no licence',
    });
    expect(heard()).toContainEqual({ name: 'healthy', objects: 1, reason: 'Applied', error: null });
    expect(await warningsAbout(admin, broken)).toMatchObject([
      { message: 'onStatus failed: the hook is broken' },
    ]);
  });
  expect(readyOf(await admin.get(refused))).toMatchObject({
    reason: 'PreflightFailed',
    message: 'no licence',
  });
  expect(await admin.get(configMap('refused', kind.ledgerNamespace))).toBeUndefined();

  for (const owner of [refused, broken, healthy]) await admin.delete(owner);
  for (const owner of [refused, broken, healthy]) await admin.gone(owner);
  expect(await kind.ledgers()).toEqual([]);
  expect([operator.child.exitCode, operator.output.stderr]).toEqual([null, '']);
});
