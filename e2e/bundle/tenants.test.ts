import { afterAll, expect, test } from 'vitest';
import { clusterRole, configMap, eventually, namespaceObject, ownPlane } from '../support/index.js';
import { restrictedAccount, secret, serviceAccount, unique } from '../support/index.js';
import { bundle, FINALIZER, inline, installOperator, ledgerFor, warningsAbout } from '../support/operator.js';
import { reaches, startOperator, tenant } from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const access = await installOperator(plane);
const operator = await startOperator(access);
afterAll(() => operator.kill());

const applied = async (manifest) => reaches(admin, await admin.create(manifest), 'Applied');
const deleted = (ref) => admin.delete(ref).then(() => admin.gone(ref));
const allButDelete = ['get', 'list', 'create', 'patch', 'update'];
const withoutDelete = () => tenant(plane, (namespace) => [{ namespace, verbs: allButDelete }]);
const onClusterRoles = (verbs) => (namespace) => [{ namespace }, { resources: ['clusterroles'], verbs }];
const emptyRole = () => clusterRole(unique('role'), { rules: undefined });

test('a refused delete keeps the entry and the finalizer, says why, and is retried until it works', async () => {
  const ns = await withoutDelete();
  const web = await applied(bundle('web', ns, inline(configMap('a'))));
  await admin.delete(web);
  const stuck = await reaches(admin, web, 'DeleteFailed', /ConfigMap .*\/a.*cannot delete/);
  expect(stuck.metadata.finalizers).toEqual([FINALIZER]);
  expect((await admin.get(ledgerFor(web))).data.entries).toContain(await admin.uid(configMap('a', ns)));
  await eventually(async () =>
    expect(await warningsAbout(admin, web)).toMatchObject([{ reason: 'DeleteFailed' }]),
  );

  await restrictedAccount(plane, ns, [{ namespace: ns }], 'deployer');
  await admin.gone(web);
  expect([await admin.get(configMap('a', ns)), await admin.get(ledgerFor(web))]).toEqual([
    undefined,
    undefined,
  ]);
});

test("deleting a Bundle's namespace deletes its ClusterRole, and the namespace finishes terminating", async () => {
  const ns = await tenant(plane, onClusterRoles(['*']));
  const role = emptyRole();
  const web = await applied(bundle('web', ns, inline(configMap('a'), role)));
  const binding = (await admin.list(role.apiVersion, 'ClusterRoleBinding')).find(
    ({ subjects }) => subjects?.[0].namespace === ns,
  );
  await admin.delete(binding);
  expect(await admin.get(role)).toBeDefined();
  await deleted(namespaceObject(ns));
  expect([await admin.get(role), await admin.get(ledgerFor(web))]).toEqual([undefined, undefined]);
});

test("once its account is gone, a Bundle applies nothing and is cleaned up with the operator's rights", async () => {
  const ns = await withoutDelete();
  const kept = configMap('kept', ns, { metadata: { annotations: { 'kube-inventory.dev/keep': 'true' } } });
  const web = await applied(bundle('web', ns, inline(configMap('a'), kept)));
  await admin.delete(serviceAccount('deployer', ns));
  await admin.delete(configMap('a', ns));
  await reaches(admin, web, 'PreflightFailed', /ServiceAccount .*deployer does not exist/);
  await admin.create(serviceAccount('deployer', ns));
  await reaches(admin, web, 'Applied');

  await admin.delete(serviceAccount('deployer', ns));
  await deleted(web);
  expect(await admin.get(configMap('a', ns))).toBeUndefined();
  expect((await admin.get(kept)).metadata.annotations).toEqual(kept.metadata.annotations);
});

test("naming an account that does not exist does not get a Bundle the operator's rights", async () => {
  const ns = await withoutDelete();
  const web = await applied(bundle('web', ns, inline(configMap('a'))));
  await reaches(admin, await admin.patch(web, { spec: { serviceAccountName: 'nobody' } }), 'PreflightFailed');
  await admin.delete(web);
  await reaches(admin, web, 'DeleteFailed', /deployer/);
  expect(await admin.get(configMap('a', ns))).toBeDefined();
});

test.each([
  ['see', (namespace) => [{ namespace }]],
  ['create', onClusterRoles(['get', 'list'])],
])(
  'a Bundle whose account may not %s ClusterRoles fails with that cause, creates none, and can be deleted',
  async (_, grants) => {
    const role = emptyRole();
    const web = await admin.create(bundle('web', await tenant(plane, grants), inline(configMap('a'), role)));
    await reaches(admin, web, 'ApplyFailed', /deployer" cannot \w+ resource "clusterroles"/);
    expect(await admin.get(role)).toBeUndefined();
    await deleted(web);
  },
);

test.each([
  ['by asking to adopt it', { adopt: true }, () => undefined],
  ["by copying a member's mark to it", {}, (mark) => ({ 'kube-inventory.dev/owner': mark })],
])(
  'an object that its account may edit and not delete cannot be had deleted %s',
  async (_, spec, annotate) => {
    const ns = await withoutDelete();
    const web = await applied(bundle('web', ns, inline(configMap('theirs')), spec));
    // The mark names the object, so it is taken from a member of the same name that has since left.
    const mark = (await admin.get(configMap('theirs', ns))).metadata.annotations['kube-inventory.dev/owner'];
    await admin.patch(web, { spec: { suspend: true } });
    await eventually(async () => (await operator.metric('kube_inventory_bundles{reason="Skipped"}')) === 1);
    await admin.delete(configMap('theirs', ns));
    await reaches(
      admin,
      await admin.patch(web, { spec: { suspend: false, source: inline(configMap('a')) } }),
      'Applied',
    );

    const theirs = await admin.create(configMap('theirs', ns, { metadata: { annotations: annotate(mark) } }));
    await admin.patch(web, { spec: { source: inline(configMap('a'), configMap('theirs')) } });
    await reaches(admin, web, 'ApplyFailed', /delete/);
    await admin.delete(serviceAccount('deployer', ns));
    await deleted(web);
    expect(await admin.uid(theirs)).toBe(theirs.metadata.uid);
  },
);

test("a Bundle reaches no other namespace, the operator's included", async () => {
  const [ns, other] = [await tenant(plane), await admin.namespace()];
  const theirs = await admin.create(secret('theirs', other));
  for (const member of [secret('theirs', other), configMap('inventory.forged', 'kube-inventory')]) {
    const web = await admin.create(bundle(unique('web'), ns, inline(member), { adopt: true }));
    await reaches(admin, web, 'ApplyFailed', /deployer" cannot/);
  }
  await deleted(namespaceObject(ns));
  expect(await admin.get(theirs)).toEqual(theirs);
  expect(await admin.get(configMap('inventory.forged', 'kube-inventory'))).toBeUndefined();
});

test("a source is read with the account's rights", async () => {
  const ns = await tenant(plane, (namespace) => [{ namespace, resources: ['services'] }]);
  await admin.create(configMap('source', ns));
  const web = await admin.create(bundle('web', ns, { configMap: { name: 'source' } }));
  await reaches(admin, web, 'RenderFailed', /deployer" cannot get resource "configmaps"/);
});

test('in its own name, the operator can create no member and impersonate no user', async () => {
  for (const right of [
    'create deployments',
    'create clusterroles',
    'impersonate users',
    'escalate clusterroles',
  ]) {
    const { stdout } = await access.kubectl(['auth', 'can-i', ...right.split(' '), '-n', 'default']);
    expect(stdout.trim(), right).toBe('no');
  }
});
