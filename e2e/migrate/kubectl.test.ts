import { expect, test } from 'vitest';
import { outcomes, whatRuns } from './legacy/checks.js';
import {
  admin,
  configMap,
  deployment,
  eventually,
  inventory,
  job,
  kubectl,
  manifestFile,
  object,
  plane,
  secret,
  service,
  serviceAccount,
  succeed,
  testProxy,
  type Json,
} from '../support/index.js';

const shop = (data: Json) => [deployment('api'), service('api'), configMap('settings', undefined, { data })];
const applySet = (ns: string, parent: string, objects: Json[], ...flags: string[]) =>
  succeed(
    kubectl(['apply', '-n', ns, '--prune', '--applyset', parent, '-f', manifestFile(objects), ...flags], {
      env: { KUBECTL_APPLYSET: 'true' },
    }),
  );

/** An apply without the key `b` removes it, and starts no rollout. */
async function expectDroppedKeyGone(ns: string, before: Json, ...flags: string[]) {
  await succeed(inventory(['apply', 'web', '-n', ns, '-f', manifestFile(shop({ a: '1' })), ...flags]));
  const { data, metadata } = await admin.get(configMap('settings', ns));
  expect(data).toEqual({ a: '1' });
  expect(Object.keys(metadata.annotations).filter((key) => !key.startsWith('kube-inventory.dev/'))).toEqual(
    [],
  );
  expect(await whatRuns(admin, ns)).toEqual(before);
}

const ways = [['apply'], ['apply', '--server-side'], ['create']];

test.each(ways.map((way) => [way.join(' '), way]))(
  'after "kubectl %s" and adopt, a dropped key is removed with no rollout',
  async (_, way) => {
    const ns = await admin.namespace();
    const file = manifestFile(shop({ a: '1', b: '2' }));
    await succeed(kubectl([...way, '-n', ns, '-f', file]));
    const before = await whatRuns(admin, ns);
    await succeed(inventory(['adopt', 'web', '-n', ns, '-f', file]));
    expect(await whatRuns(admin, ns)).toEqual(before);
    await expectDroppedKeyGone(ns, before);
  },
);

// Nothing records what the manifest of "kubectl create" held, so there the caller must say so.
test.each(ways.map((way) => [way.join(' '), way]))(
  'after "kubectl %s", apply --adopt removes a dropped key at once',
  async (_, way) => {
    const ns = await admin.namespace();
    await succeed(kubectl([...way, '-n', ns, '-f', manifestFile(shop({ a: '1', b: '2' }))]));
    const absorb = way[0] === 'create' ? ['--absorb-manager', 'kubectl-create'] : [];
    await expectDroppedKeyGone(ns, await whatRuns(admin, ns), '--adopt', ...absorb);
  },
);

test('what the server filled in at "kubectl create" is the same after adopt and apply', async () => {
  const ns = await admin.namespace();
  await eventually(async () => !!(await admin.get(serviceAccount('default', ns))));
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const { spec } = deployment('db');
  const objects = [
    object('v1', 'Service', 'api', ns, { spec: { type: 'NodePort', ports: [{ port: 80 }] } }),
    object('v1', 'PersistentVolumeClaim', 'data', ns, { spec: claim }),
    object('v1', 'Pod', 'single', ns, { spec: spec.template.spec }),
    object('apps/v1', 'StatefulSet', 'db', ns, {
      spec: { ...spec, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }] },
    }),
    job('once', ns),
    secret('login', ns),
  ];
  const file = manifestFile(objects);
  await succeed(kubectl(['create', '-f', file]));
  const contents = () =>
    Promise.all(objects.map((each) => admin.get(each).then((live) => live.spec ?? live.data)));
  const before = await contents();
  await succeed(inventory(['adopt', 'web', '-n', ns, '-f', file]));
  await succeed(inventory(['apply', 'web', '-n', ns, '-f', file]));
  expect(await contents()).toEqual(before);
});

test('the annotation of "kubectl rollout restart" outlives adopt and apply', async () => {
  const ns = await admin.namespace();
  const file = manifestFile(shop({ a: '1', b: '2' }));
  await succeed(kubectl(['apply', '-n', ns, '-f', file]));
  await succeed(kubectl(['rollout', 'restart', '-n', ns, 'deploy/api']));
  const before = await whatRuns(admin, ns);
  expect(JSON.stringify(before)).toContain('restartedAt');
  await succeed(inventory(['adopt', 'web', '-n', ns, '-f', file]));
  await expectDroppedKeyGone(ns, before);
});

test.each([
  ['secret/set', []],
  ['configmaps/set', ['--server-side']],
])('the ApplySet %s is adopted and retired, across namespaces', async (parent, flags) => {
  const [ns, other] = [await admin.namespace(), await admin.namespace()];
  await applySet(ns, parent, shop({ a: '1', b: '2' }), ...flags);
  // kubectl's own command refuses a second namespace beside -n, so that member is added as it would be.
  const { labels } = (await admin.get(configMap('settings', ns))).metadata;
  await admin.create(configMap('far', other, { metadata: { labels } }));
  const record = (parent.startsWith('secret') ? secret : configMap)('set', ns);
  await admin.patch(record, {
    metadata: { annotations: { 'applyset.kubernetes.io/additional-namespaces': other } },
  });
  const before = await whatRuns(admin, ns);

  const { untracked } = (await succeed(inventory(['list', '--untracked', '-n', ns, '-o', 'json']))).json;
  expect(untracked.map(({ managedBy }: Json) => managedBy)).toEqual(
    Array(3).fill(`applyset:${record.kind.toLowerCase()}/set`),
  );

  const from = ['--from', `applyset:${parent}`];
  const { json } = await succeed(inventory(['adopt', 'web', '-n', ns, ...from, '--retire', '-o', 'json']));

  expect(outcomes(json)).toEqual({
    'Deployment/api': 'adopted',
    'Service/api': 'adopted',
    'ConfigMap/settings': 'adopted',
    'ConfigMap/far': 'adopted',
  });
  expect(await admin.get(record)).toBeUndefined();
  await succeed(inventory(['list', 'web', '-n', ns, '--check']));
  await applySet(ns, parent, [object('v1', 'ConfigMap', 'unrelated')]);
  expect((await admin.get(configMap('far', other))).metadata.labels).toBeUndefined();
  await expectDroppedKeyGone(ns, before);
});

test("an ApplySet's adoption, killed after any write, is finished by the next run", async () => {
  for (let nth = 1, killed = true; killed; nth++) {
    const ns = await admin.namespace();
    await applySet(ns, 'set', [configMap('a'), configMap('b')]);
    const args = ['adopt', 'web', '-n', ns, '--from', 'applyset:set', '--retire', '--lock-ttl', '3s'];
    const proxy = await testProxy();
    proxy.rule({ match: { write: true }, nth, after: () => running.kill(), fault: 'lose-reply' });
    const running = proxy.inventory([...args, '--concurrency', '1']);
    killed = (await running).signal !== null;

    await succeed(inventory(args));

    expect(await admin.get(secret('set', ns))).toBeUndefined();
    expect(await admin.list('v1', 'ConfigMap', ns, 'applyset.kubernetes.io/part-of')).toEqual([]);
    const { json } = await succeed(inventory(['list', 'web', '-n', ns, '--check', '-o', 'json']));
    expect(json.entries).toHaveLength(2);
  }
});

test('the printed steps retire an ApplySet by hand', async () => {
  const ns = await admin.namespace();
  await applySet(ns, 'set', shop({ a: '1' }));
  const { json } = await succeed(
    inventory(['adopt', 'web', '-n', ns, '--from', 'applyset:set', '-o', 'json']),
  );
  await succeed(plane.run('sh', ['-ec', json.retirement.steps.join('\n')]));
  expect(await admin.get(secret('set', ns))).toBeUndefined();
  expect((await admin.get(deployment('api', ns))).metadata.labels).toBeUndefined();
});

test.each([[['-l', 'app=shop']], [['--untracked']], [[]]])(
  'after "kubectl apply" and adopt %j, no later apply or diff warns',
  async (source) => {
    const ns = await admin.namespace();
    const fileOf = (a: string) =>
      manifestFile(
        shop({ a }).map((each) => ({ ...each, metadata: { ...each.metadata, labels: { app: 'shop' } } })),
      );
    await succeed(kubectl(['apply', '-n', ns, '-f', fileOf('1')]));
    await succeed(
      inventory(['adopt', 'web', '-n', ns, ...(source.length > 0 ? source : ['-f', fileOf('1')])]),
    );
    for (const [verb, a] of [
      ['apply', '1'],
      ['diff', '1'],
      ['apply', '2'],
    ]) {
      const { stderr } = await succeed(inventory([verb, 'web', '-n', ns, '-f', fileOf(a)]));
      expect(stderr).not.toContain('warning');
    }
  },
);
