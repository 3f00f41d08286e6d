import { expect } from 'vitest';
import {
  admin,
  configMap,
  deployment,
  namespaceObject,
  object,
  role,
  secret,
  service,
  unique,
} from '../support/index.js';
import { annotated, KEEP, outcomes, test, unfinished } from './site.js';

test('diff exits 0 for the same, 1 for different and 2 for an error, and writes nothing', async ({
  site,
}) => {
  await site.direct().apply([configMap('x')]);
  const sets = [[configMap('x')], [configMap('y')], [configMap('x', '', { unknown: true })]];
  const runs = await Promise.all(sets.map((set) => site.command(['diff', 'web'], set)));
  expect(runs.map(({ code }) => code)).toEqual([0, 1, 2]);
  expect(site.proxy.writes()).toEqual([]);
});

test("diff shows each field that would change, and none of the server's defaults", async ({ site }) => {
  await site.web.apply([deployment('api'), configMap('x', '', { data: { a: '1', b: '2' } })]);
  const { changes } = await site.web.diff([
    deployment('api', '', { spec: { replicas: 3 } }),
    configMap('x', '', { data: { a: '1', 'c.txt': '3' } }),
  ]);
  expect(changes.map(({ fields }) => fields)).toEqual([
    [{ path: '/spec/replicas', before: 0, after: 3 }],
    [
      { path: '/data/b', before: '2' },
      { path: '/data/c.txt', after: '3' },
    ],
  ]);
});

test('a dry run foretells each outcome of an apply and of a delete, and writes nothing', async ({ site }) => {
  const [team, next] = [unique('team'), unique('next')];
  const old = ['same', 'edited', 'dropped', 'gone', 'replaced'].map((name) => configMap(name, site.ns));
  await site.web.apply([...old, secret('kept', '', annotated(KEEP)), namespaceObject(team)]);
  await admin.delete(old[3]);
  await site.replace(old[4]);
  await admin.create(secret('theirs', team));
  const binding = object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'binding', '', {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' },
  });
  const set = [
    old[0],
    { ...old[1], data: {} },
    binding,
    role('reader'),
    namespaceObject(next, annotated(KEEP)),
    secret('new', next),
  ];

  for (const run of [(options) => site.web.apply(set, options), (options) => site.web.delete(options)]) {
    site.proxy.reset();
    const foretold = await run({ dryRun: true });
    expect(site.proxy.writes()).toEqual([]);
    expect(outcomes(foretold)).toEqual(outcomes(await run({})));
  }
});

test('--dry-run fails on what the server would refuse, and then foretells no prune', async ({ site }) => {
  await site.web.apply([secret('old')]);
  const invalid = service('api', '', { spec: { ports: [{ port: -1 }] } });
  expect(outcomes(await unfinished(site.web.apply([invalid], { dryRun: true })))).toEqual({
    api: 'failed rejected',
    old: 'held apply-failed',
  });
});

test.for(['apply', 'delete'])('%s --dry-run changes nothing', async (verb, { site }) => {
  await site.direct().apply([secret('old')]);
  const { code, json } = await site.command(
    [verb, 'web', '--dry-run'],
    verb === 'apply' ? [secret('new')] : undefined,
  );
  expect([code, outcomes(json).old, site.proxy.writes()]).toEqual([0, 'deleted', []]);
});
