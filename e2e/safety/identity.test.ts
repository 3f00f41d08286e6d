import { expect } from 'vitest';
import { InputError } from '../../src/index.js';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  eventually,
  object,
  secret,
  succeed,
  toYaml,
  unique,
} from '../support/index.js';
import { outcomes, test, unfinished } from './site.js';

test('a custom resource applied as v1beta1 and then as v1 is one entry with one UID', async ({ site }) => {
  const { group, crd, instance } = customKind({ versions: ['v1beta1', 'v1'] });
  const beta = instance('w', site.ns);
  await admin.create(crd);
  await site.web.apply([beta]);
  const uid = await admin.uid(beta);
  await site.web.apply([{ ...beta, apiVersion: `${group}/v1` }]);
  expect(await site.entries()).toMatchObject([{ uid, version: 'v1' }]);
  expect(await admin.uid(beta)).toBe(uid);
});

test('a member whose recorded version is no longer served is deleted in another', async ({ site }) => {
  const { group, crd, instance } = customKind({ versions: ['v1', 'v1beta1'] });
  const beta = { ...instance('w', site.ns), apiVersion: `${group}/v1beta1` };
  await admin.create(crd);
  await site.web.apply([beta]);
  await admin.patch(crd, [{ op: 'add', path: '/spec/versions/1/served', value: false }]);
  await eventually(async () => (await admin.get(beta)) === undefined);
  expect(outcomes(await site.web.delete())).toEqual({ w: 'deleted' });
  expect(await admin.list(`${group}/v1`, 'Widget')).toEqual([]);
});

test('a ClusterRole applied with namespace a, then b, then none is one entry with one UID', async ({
  site,
}) => {
  const name = `system:${unique('some_role')}`;
  const uids = new Set();
  for (const namespace of ['a', 'b', undefined]) {
    await site.web.apply([clusterRole(name, { metadata: { namespace } })]);
    const uid = await admin.uid(clusterRole(name));
    expect(await site.entries()).toMatchObject([{ name, uid }]);
    uids.add(uid);
  }
  expect(uids.size).toBe(1);
});

test('an Event that changes its API group is not pruned under the old one', async ({ site }) => {
  const common = {
    eventTime: '2020-01-01T00:00:00.000000Z',
    reportingInstance: 'a',
    action: 'A',
    reason: 'A',
    type: 'Normal',
  };
  const about = { kind: 'Secret', namespace: site.ns, name: 'a' };
  const core = object('v1', 'Event', 'e', site.ns, {
    ...common,
    reportingComponent: 'a.b/c',
    involvedObject: about,
  });
  await site.web.apply([core]);
  const uid = await admin.uid(core);
  await site.web.apply([
    object('events.k8s.io/v1', 'Event', 'e', site.ns, {
      ...common,
      reportingController: 'a.b/c',
      regarding: about,
    }),
  ]);
  expect([await admin.uid(core), await site.entries()]).toMatchObject([uid, [{ uid }]]);
});

test('names that mean something in a URL reach only their own object', async ({ site }) => {
  const base = unique('role');
  const neighbour = await admin.create(clusterRole(base));
  const odd = ['?a=b', '#x', ' x', '\u001b[31m', '+é'].map((suffix) => clusterRole(base + suffix));
  await site.web.apply(odd);
  expect(await site.alive(...odd)).toHaveLength(odd.length);
  const { stdout, stderr } = await succeed(site.proxy.inventory(['delete', 'web', '-n', site.ns]));
  expect(stdout + stderr).not.toContain('\u001b');
  expect(await site.alive(...odd, neighbour)).toEqual([base]);
});

test.for([
  ['made by hand', '--adopt'],
  ["another inventory's", '--take-over'],
])('an object that is %s is refused, and %s takes it', async ([, flag], { site }) => {
  const x = configMap('x', site.ns);
  await (flag === '--adopt' ? admin.create(x) : site.direct('api').apply([x]));
  const uid = await admin.uid(x);
  const error = await site.web.apply([secret('first'), x], { adopt: flag !== '--adopt' }).catch((e) => e);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(flag === '--adopt' ? 'adopt: true' : 'takeOver: true');
  expect(site.proxy.writes()).toEqual([]);

  const { json } = await succeed(site.command(['apply', 'web', flag], [x]));
  expect(json.changes).toMatchObject([{ action: 'adopted', uid }]);
});

test.for(['create', 'update'])(
  "a stranger's object that appears just before our %s is not touched",
  async (write, { site }) => {
    const x = configMap('x', site.ns, { data: { key: 'theirs' } });
    if (write === 'update') await site.web.apply([configMap('x')]);
    let stranger;
    const before = async () => (stranger = await (write === 'update' ? site.replace(x) : admin.create(x)));
    site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, before });
    const result = await unfinished(site.web.apply([configMap('x', '', { data: { key: 'ours' } })]));
    expect(outcomes(result)).toEqual({ x: 'failed conflict' });
    await site.web.delete();
    expect(await admin.get(x)).toEqual(stranger);
  },
);

test("an adoption that was refused does not let delete take the stranger's object", async ({ site }) => {
  const stranger = await admin.create(secret('x', site.ns));
  const rule = site.proxy.rule({ match: { method: 'PATCH' }, respond: { status: 403 } });
  await unfinished(site.web.apply([secret('x')], { adopt: true }));
  rule.remove();
  await site.web.delete();
  expect(await admin.get(stranger)).toEqual(stranger);
});

test('a key that kubectl applied is removed once the adopted object no longer has it', async ({ site }) => {
  const keys = (data: object) => configMap('x', site.ns, { data });
  await succeed(site.proxy.kubectl(['apply', '-f', '-'], { stdin: toYaml([keys({ a: '1', b: '2' })]) }));
  await site.web.apply([keys({ a: '1' })], { adopt: true });
  expect((await admin.get(keys({}))).data).toEqual({ a: '1' });
});
