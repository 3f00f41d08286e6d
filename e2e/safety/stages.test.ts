import { expect } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  eventually,
  namespaceObject,
  object,
  role,
  unique,
} from '../support/index.js';
import { memberWrites, test } from './site.js';

const rbac = 'rbac.authorization.k8s.io';

test('objects are applied after what they need, and deleted before it', async ({ site }) => {
  const [team, { crd, instance }] = [unique('team'), customKind()];
  const set = [
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', unique('hooks')),
    instance('widget', team),
    deployment('controller', team),
    configMap('settings', team),
    object(`${rbac}/v1`, 'RoleBinding', 'binding', team, {
      roleRef: { apiGroup: rbac, kind: 'Role', name: 'role' },
    }),
    role('role', team),
    crd,
    namespaceObject(team),
  ];
  const [hooks, , , , , , kind] = set.map(({ metadata }) => metadata.name);
  const needs = [
    [hooks, 'controller'],
    ['widget', kind],
    ['controller', 'settings'],
    ['controller', 'binding'],
    ['binding', 'role'],
    ['role', team],
  ];
  function expectOrder(method: string, pairs: string[][]) {
    const names = memberWrites(site.proxy)
      .filter((request) => request.method === method)
      .map(({ path }) => path.split('/').at(-1));
    expect(new Set(names).size).toBe(set.length);
    for (const [later, earlier] of pairs)
      expect(names.indexOf(later), `${method} ${later}`).toBeGreaterThan(names.lastIndexOf(earlier));
  }

  await site.web.apply(set);
  expectOrder('PATCH', needs);
  await site.web.delete();
  expectOrder(
    'DELETE',
    [...needs, ['widget', 'controller']].map((pair) => pair.toReversed()),
  );
});

test('an aggregated ClusterRole keeps the rules that the control plane gave it', async ({ site }) => {
  const labels = { [unique('aggregate')]: 'true' };
  const whole = clusterRole(unique('whole'), {
    rules: [],
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] },
  });
  const set = [whole, clusterRole(unique('part'), { metadata: { labels } })];
  await site.web.apply(set);
  const filled = await eventually(async () => {
    const live = await admin.get(whole);
    return live.rules?.length > 0 && live;
  });
  await site.web.apply(set, { full: true });
  expect(await admin.get(whole)).toEqual(filled);
});
