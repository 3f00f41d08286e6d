import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import {
  admin,
  configMap,
  deployment,
  eventually,
  inventory,
  object,
  plane,
  succeed,
} from '../support/index.js';

const cluster = connect(plane.kubeConfig);
const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const claim = (name: string, namespace: string, annotations = {}) =>
  object('v1', 'PersistentVolumeClaim', name, namespace, { metadata: { annotations }, spec });
const statefulSet = (name: string, more = {}) => ({
  ...deployment(name, '', {
    spec: { replicas: 1, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }], ...more },
  }),
  kind: 'StatefulSet',
});

test("a delete names a StatefulSet's claims, which are then listed as untracked", async () => {
  const namespace = await admin.namespace();
  await cluster.inventory({ namespace, name: 'db' }).apply([statefulSet('db')]);
  await cluster.inventory({ namespace, name: 'other' }).apply([statefulSet('other-db')]);
  await eventually(async () =>
    expect(await admin.list('v1', 'PersistentVolumeClaim', namespace)).toHaveLength(2),
  );
  const untracked = async () => (await cluster.untracked({ namespace })).untracked.map(({ name }) => name);
  expect(await untracked()).toEqual([]);

  const { stderr } = await succeed(inventory(['delete', 'db', '-n', namespace]));

  expect(stderr).toContain(`StatefulSet ${namespace}/db leaves its claims behind, untracked: data-db-0. `);
  expect(await untracked()).toEqual(['data-db-0']);
});

test('the plan of a prune says so if the claims go with their StatefulSet', async () => {
  const namespace = await admin.namespace();
  const db = cluster.inventory({ namespace, name: 'db' });
  await db.apply([statefulSet('db', { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } })]);
  await eventually(async () =>
    expect((await admin.get(claim('data-db-0', namespace))).metadata.ownerReferences).toHaveLength(1),
  );
  const { notice } = await db.apply([configMap('a')], { dryRun: true });
  expect(notice).toBe(`StatefulSet ${namespace}/db takes its claims with it, and their data: data-db-0`);
});

test('an install over what a delete has kept says that it was kept, and by whom', async () => {
  const namespace = await admin.namespace();
  const annotations = { 'helm.sh/resource-policy': 'keep' };
  const objects = [
    claim('data', namespace, annotations),
    configMap('notes', namespace, { metadata: { annotations } }),
  ];
  const [first, second] = ['first', 'second'].map((name) => cluster.inventory({ namespace, name }));
  await first.apply(objects);
  await first.delete();

  const { problems } = await second.apply(objects).catch((error) => error);

  expect(problems).toEqual([
    expect.stringMatching(RegExp(`data .*was kept, with its data, by .* ${namespace}/first\\. .*To take it`)),
    expect.stringMatching(/notes .*kept it as it is marked helm.sh\/resource-policy: keep/),
  ]);
  await second.apply(objects, { adopt: true });
  expect(JSON.stringify(await admin.get(objects[0]))).not.toContain('kept-by');
});
