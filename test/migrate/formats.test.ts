import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkedSelector } from '../../src/migrate/scan.js';
import { commandsFor } from '../../src/migrate/retirement-steps.js';
import { applicationOf } from '../../src/migrate/tools/argocd.js';
import { keyedCandidate } from '../../src/migrate/tools/cli-utils.js';
import { ownerSelector } from '../../src/migrate/tools/eunomia.js';
import { inForce } from '../../src/migrate/tools/helm.js';

const live = (ref = {}, metadata = {}) => ({
  ref: {
    group: '',
    version: 'v1',
    kind: 'ConfigMap',
    plural: 'configmaps',
    namespace: 'shop',
    name: 'x',
    ...ref,
  },
  metadata: { name: 'x', uid: 'u', resourceVersion: '1', ...metadata },
});

test("Eunomia's label is the digest of namespace and name", () => {
  expect(ownerSelector({ namespace: 'demo', name: 'hello' })).toBe(
    'gitopsconfig.eunomia.kohls.io/owner=own.67460959dcfca35d538a9281d5cce908.own',
  );
});

test('a key gives back its name, whatever underscores or colons that holds', () => {
  const names = fc.oneof(fc.stringMatching(/^[a_]{1,8}$/), fc.stringMatching(/^[a:]{1,8}$/));
  const property = fc.property(names, fc.constantFrom('', 'apps'), (name, group) => {
    const candidate = keyedCandidate(live(), `far_${name.replaceAll(':', '__')}_${group}_Role`);
    expect(candidate).toMatchObject({ namespace: 'far', group, kind: 'Role' });
    expect([candidate.name, candidate.alias]).toContain(name);
  });
  fc.assert(property, { seed: 1 });
});

test.each(['', 'shop_web_Service', 'shop___Service', 'shop_web_apps_'])('the key %j is refused', (key) => {
  expect(() => keyedCandidate(live(), key)).toThrow('is not NAMESPACE_NAME_GROUP_Kind');
});

test.each([
  ['web:/ConfigMap:shop/x', {}, 'web'],
  ['web:/ConfigMap:shop/y', {}, undefined],
  ['web:/ConfigMap:other/x', {}, undefined],
  ['web:apps/ConfigMap:shop/x', {}, undefined],
  [
    'web:rbac/ClusterRole:shop/a:b',
    { group: 'rbac', kind: 'ClusterRole', namespace: '', name: 'a:b' },
    'web',
  ],
])('the tracking id %s counts only on its own object', (id, ref, app) => {
  expect(applicationOf(live(ref, { annotations: { 'argocd.argoproj.io/tracking-id': id } }))).toBe(app);
});

const history = (statuses: string) => statuses.split(' ').map((status) => live({}, { labels: { status } }));

test.each([
  ['superseded deployed', 1],
  ['failed deployed failed failed', 3],
  ['pending-upgrade deployed', 1],
  ['failed failed', 2],
  ['superseded superseded failed', 2],
])('of the Helm revisions %s, the last %i count', (statuses, count) => {
  expect(inForce(history(statuses), 'shop/web')).toEqual(history(statuses).slice(-count));
});

test.each(['pending-install', 'pending-rollback', 'uninstalling', 'uninstalled'])(
  'a Helm release that is %s is refused',
  (status) => {
    expect(() => inForce(history(`deployed ${status}`), 'shop/web')).toThrow(status);
  },
);

test('a selector must require some label', () => {
  for (const selector of ['', ' ', 'a!=b', '!a', 'a notin (b,c)', 'a notin(b),!c'])
    expect(() => checkedSelector(selector)).toThrow('requires no label');
  for (const selector of ['a', 'a=b', 'a in (b,c)', 'a!=b,c'])
    expect(checkedSelector(selector)).toBe(selector);
});

test('a name stays one word in a printed step', () => {
  const name = `it's $HOME; "x" *`;
  const [line] = commandsFor({ type: 'delete', objects: [live({ name })], why: 'a "reason"' });
  const { stdout } = spawnSync('sh', ['-c', line.replace(/^kubectl/, `printf '%s\\n'`)], {
    encoding: 'utf8',
  });
  expect(stdout.trim().split('\n')).toEqual(['delete', '-n', 'shop', `configmap/${name}`]);
});
