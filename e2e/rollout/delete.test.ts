import { expect, onTestFinished, test as alone } from 'vitest';
import {
  configMap,
  customKind,
  deployment,
  eventually,
  namespaceObject,
  object,
  ownPlane,
  restrictedAccount,
  role,
  serviceAccount,
  unique,
} from '../support/index.js';
import { inventoryVia, messageFor, openSite, outcomes, testOn, unfinished } from '../safety/site.js';

const plane = await ownPlane();
const { admin } = plane;
const test = testOn(plane);
const RBAC = 'rbac.authorization.k8s.io';

test.for(['GET', 'DELETE'])(
  'a custom resource whose conversion webhook fails its %s holds up the Deployment behind it',
  async (method, { site }) => {
    const { crd, instance } = customKind();
    await admin.create(crd);
    await site.web.apply([deployment('webhook'), instance('widget')]);
    const body = {
      kind: 'Status',
      message: 'conversion webhook for Widget failed: the server is currently unable to handle the request',
    };
    const rule = site.proxy.rule({
      match: { method, path: '/widgets/widget' },
      respond: { status: 500, body },
    });

    expect(outcomes(await unfinished(site.web.delete()))).toEqual({
      widget: 'failed rejected',
      webhook: 'failed blocked',
    });
    expect(await site.alive(deployment('webhook', site.ns))).toEqual(['webhook']);
    rule.remove();
    expect(outcomes(await site.web.delete())).toEqual({ widget: 'deleted', webhook: 'deleted' });
  },
);

/** An inventory that holds the rights of the account that it is then deleted as. */
async function withOwnRights(site, otherGrants: object[], ownAccount = false) {
  const { ns } = site;
  const account = await restrictedAccount(plane, ns, otherGrants);
  const binding = object(`${RBAC}/v1`, 'RoleBinding', 'binding', ns, {
    roleRef: { apiGroup: RBAC, kind: 'Role', name: 'all' },
    subjects: [{ kind: 'ServiceAccount', name: account.name, namespace: ns }],
  });
  const all = role('all', ns, { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] });
  const accounts = ownAccount ? [serviceAccount(account.name, ns)] : [];
  await site
    .direct()
    .apply([all, binding, role('unrelated', ns), configMap('data', ns), ...accounts], { adopt: true });
  const web = inventoryVia(account, ns);
  await eventually(() => web.list());
  return { web, account };
}

test("a delete stops before the caller's own rights, says so, and unlocks", async ({ site }) => {
  const { web } = await withOwnRights(site, []);
  const result = await unfinished(web.delete());
  expect(outcomes(result)).toEqual({
    data: 'deleted',
    unrelated: 'deleted',
    binding: 'failed blocked',
    all: 'failed blocked',
  });
  expect(messageFor(result, 'binding')).toMatch(/rights that this run needs.*another user/);
  expect([await site.isLocked(), await site.listed()]).toEqual([false, ['all', 'binding']]);
  expect((await site.direct().delete()).ok).toBe(true);
});

test('it finishes if the caller has those rights from elsewhere too', async ({ site }) => {
  const { web } = await withOwnRights(site, [{ namespace: site.ns }]);
  expect((await web.delete()).ok).toBe(true);
});

test("it stops before the caller's own ServiceAccount, whose token would stop working", async ({ site }) => {
  const { web, account } = await withOwnRights(site, [{ namespace: site.ns }], true);
  expect(outcomes(await unfinished(web.delete()))).toMatchObject({
    binding: 'deleted',
    [account.name]: 'failed blocked',
  });
});

test.for([
  ['cluster-wide lists, in batches', false, 8],
  ['a look into each', true, 2],
] as const)(
  'with %s, few Namespaces are deleted between the look into one and its DELETE',
  async ([, narrow, most], { site }) => {
    const names = Array.from({ length: narrow ? 5 : 20 }, () => unique('team'));
    await site.web.apply(names.map((name) => namespaceObject(name)));
    if (narrow)
      site.proxy.rule({
        match: ({ path, query }) => query.has('limit') && !path.includes('/namespaces'),
        respond: { status: 403 },
      });
    // The last is written into after the plan's look, when the first is being deleted.
    const [first, last] = [names.toSorted()[0], names.toSorted().at(-1)!];
    site.proxy.rule({
      match: { method: 'DELETE', path: first },
      nth: 1,
      before: () => admin.create(configMap('precious', last)),
    });
    expect(outcomes(await site.web.delete({ concurrency: 8 }))[last]).toBe('released in-use');

    let since = 0;
    for (const { method, path } of site.proxy.requests) {
      if (method === 'GET' && path.endsWith('/secrets')) since = 0;
      if (method === 'DELETE') expect(++since).toBeLessThanOrEqual(most);
    }
  },
);

// It disturbs the whole cluster, so it runs after the others.
alone(
  "a Namespace that cannot be seen into while a stranger's API is down fails, and keeps its entry",
  async () => {
    const site = await openSite(plane);
    onTestFinished(site.close);
    const team = unique('team');
    await site.web.apply([namespaceObject(team)]);
    const group = `${unique('down')}.example.com`;
    const spec = {
      group,
      version: 'v1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
      service: { namespace: site.ns, name: 'nothing' },
    };
    const api = await admin.create(
      object('apiregistration.k8s.io/v1', 'APIService', `v1.${group}`, '', { spec }),
    );
    await eventually(async () => (await site.command(['delete', 'web', '--dry-run'])).code === 1);

    const { code, json } = await site.command(['delete', 'web']);
    expect([code, outcomes(json), await site.listed()]).toEqual([
      1,
      { [team]: 'failed unavailable' },
      [team],
    ]);
    await admin.delete(api);
    await eventually(async () => (await site.command(['delete', 'web'])).code === 0);
  },
);
