import { describe, expect } from 'vitest';
import {
  annotated,
  inventoryVia,
  memberWrites,
  outcomes,
  test,
  unfinished,
  type Site,
} from '../safety/site.js';
import { admin, configMap, secret, type SeenRequest } from '../support/index.js';

const status = (code: number, reason: string, message: string, details?: object) => ({
  status: code,
  body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message, details },
});

/** What two aggregated servers answer to an apply that would create. */
const ANSWERS = {
  'refuses a resourceVersion on a new object, as Calico does': status(
    400,
    'BadRequest',
    "error with field Metadata.ResourceVersion = '1' (field must not be set for a Create request)",
  ),
  'cannot create by apply, as with the RoleBindings of OpenShift': status(404, 'NotFound', 'x not found', {
    name: 'x',
  }),
};

describe.concurrent.for(Object.keys(ANSWERS))('on a server that %s', (server) => {
  const x = (data: object) => configMap('x', '', { data });
  function imitate({ proxy }: Site) {
    const creates = ({ method, path, body }: SeenRequest) =>
      method === 'PATCH' &&
      path.endsWith('/x') &&
      !body.includes('"uid"') &&
      !/"resourceVersion":"\d\d/.test(body);
    proxy.rule({ match: creates, respond: ANSWERS[server] });
  }

  test('an object is created, and then drifts and drops fields like any other', async ({ site }) => {
    imitate(site);
    expect(outcomes(await site.web.diff([x({ a: '1', b: '2' })]))).toEqual({ x: 'created' });
    expect(outcomes(await site.web.apply([x({ a: '1', b: '2' })]))).toEqual({ x: 'created' });
    site.proxy.reset();
    await site.web.apply([x({ a: '1', b: '2' })]);
    expect(site.proxy.writes()).toEqual([]);

    await admin.patch(configMap('x', site.ns), { data: { a: 'edited' } });
    expect(outcomes(await site.web.apply([x({ a: '1' })]))).toEqual({ x: 'updated drifted' });
    expect((await admin.get(configMap('x', site.ns))).data).toEqual({ a: '1' });
  });

  test("a stranger's object that gets there first is not overwritten", async ({ site }) => {
    imitate(site);
    const theirs = configMap('x', site.ns);
    const before = () => admin.create(theirs);
    site.proxy.rule({
      match: ({ method, body }) =>
        method === 'POST' && body.includes('"name":"x"') && !body.includes('inventory.web'),
      before,
    });
    expect(outcomes(await unfinished(site.web.apply([x({ a: '1' })])))).toEqual({ x: 'failed conflict' });
    await site.web.delete();
    expect((await admin.get(theirs)).data).toEqual(theirs.data);
  });

  test('a run that fails right after the create leaves no field behind for good', async ({ site }) => {
    imitate(site);
    site.proxy.rule({
      match: ({ method, body }) => method === 'PATCH' && body.includes('"uid"'),
      respond: { status: 403 },
    });
    await unfinished(site.web.apply([x({ a: '1', b: '2' })]));
    site.proxy.reset();
    await site.web.apply([x({ a: '1' })]);
    expect((await admin.get(configMap('x', site.ns))).data).toEqual({ a: '1' });
  });
});

test('a diff into a missing ledger namespace names the option that creates it', async ({ site }) => {
  const { changes } = await unfinished(inventoryVia(site.proxy, `${site.ns}-new`).diff([configMap('x')]));
  expect(changes[0].message).toMatch(/namespace \S+-new does not exist.*createNamespace/);
});

test('a create-only object is never updated, and is created again when it is missing', async ({ site }) => {
  const seed = (key: string) =>
    configMap('seed', site.ns, annotated({ 'kube-inventory.dev/create-only': 'true' }, { data: { key } }));
  await site.web.apply([seed('1')]);
  await admin.patch(seed('1'), { data: { key: 'edited' } });
  site.proxy.reset();
  expect(outcomes(await site.web.diff([seed('2')]))).toEqual({ seed: 'unchanged create-only' });
  expect(outcomes(await site.web.apply([seed('2')], { full: true }))).toEqual({
    seed: 'unchanged create-only',
  });
  expect(memberWrites(site.proxy)).toEqual([]);

  await admin.delete(seed('1'));
  expect(outcomes(await site.web.apply([seed('2')]))).toEqual({ seed: 'created missing' });
  expect((await admin.get(seed('2'))).data).toEqual({ key: '2' });
  expect(outcomes(await site.web.apply([configMap('other')])).seed).toBe('deleted');
});

test.for(['a member', 'about to be adopted'])(
  'a live Secret that is %s and is annotated once keeps its password',
  async (what, { site }) => {
    const db = (password: string) => secret('db', site.ns, { stringData: { password } });
    await (what === 'a member' ? site.web.apply([db('first')]) : admin.create(db('first')));
    const { data } = await admin.patch(db(''), annotated({ 'kube-inventory.dev/once': 'true' }));
    await site.web.apply([db('second')], { adopt: true });
    expect(outcomes(await site.web.apply([db('third')], { full: true }))).toEqual({ db: 'unchanged once' });
    expect((await admin.get(db(''))).data).toEqual(data);

    await admin.patch(db(''), annotated({ 'kube-inventory.dev/once': null }));
    expect(outcomes(await site.web.apply([db('third')])).db).toMatch(/^updated/);
  },
);
