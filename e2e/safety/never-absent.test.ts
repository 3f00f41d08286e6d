import { expect } from 'vitest';
import {
  admin,
  configMap,
  namespaceObject,
  plane,
  restrictedAccount,
  secret,
  unique,
  type Rule,
} from '../support/index.js';
import { inventoryVia, isLedgerRequest, messageFor, outcomes, test, unfinished } from './site.js';

const faults: Record<string, Rule> = {
  '403': { respond: { status: 403 } },
  '404 with no details': { respond: { status: 404 } },
  "404 of a gateway's own": { respond: { status: 404, body: '<html>Not Found</html>' } },
  'a page that is not JSON': { respond: { status: 200, body: '<html>Sign in</html>' } },
  'JSON that is no API object': { respond: { status: 200, body: {} } },
  '500': { respond: { status: 500 } },
};
const secrets = (count: number, namespace?: string) =>
  Array.from({ length: count }, (_, index) => secret(`s${index}`, namespace));

// One member is read with a GET, and twenty with a LIST.
test.for(Object.keys(faults).flatMap((fault) => [1, 20].map((count) => ({ fault, count }))))(
  '$fault to the reads of $count members does not count as absent',
  async ({ fault, count }, { site }) => {
    await site.web.apply(secrets(count));
    const rule = site.proxy.rule({ match: { method: 'GET', path: '/secrets' }, ...faults[fault] });
    await unfinished(site.web.delete());
    expect(await site.listed()).toHaveLength(count);

    rule.remove();
    await site.web.delete();
    expect(await admin.list('v1', 'Secret', site.ns)).toEqual([]);
  },
);

test.for(Object.keys(faults))('%s to a DELETE does not count as deleted', async (fault, { site }) => {
  await site.web.apply(secrets(1));
  site.proxy.rule({ match: { method: 'DELETE', path: '/secrets' }, ...faults[fault] });
  expect(outcomes(await unfinished(site.web.delete())).s0).toMatch(/^failed/);
  expect(await site.listed()).toEqual(['s0']);
});

test.for(Object.keys(faults))('%s to the read of a ledger is not "no inventory"', async (fault, { site }) => {
  await site.web.apply(secrets(1));
  site.proxy.rule({ match: isLedgerRequest, ...faults[fault] });
  await expect(site.web.delete()).rejects.toThrow();
  await expect(site.web.list()).rejects.toThrow();
});

test('a member whose every reply is lost stays in the ledger, though it was created', async ({ site }) => {
  const rule = site.proxy.rule({ match: { method: 'PATCH' }, fault: 'lose-reply' });
  const stop = new AbortController();
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 3, after: () => stop.abort() });
  await unfinished(site.web.apply(secrets(1), { signal: stop.signal }));
  rule.remove();
  expect(outcomes(await site.web.delete())).toEqual({ s0: 'deleted' });
});

test('a member that stops answering while it terminates is not taken for gone', async ({ site }) => {
  await site.web.apply([secret('x', site.ns, { metadata: { finalizers: ['example.com/hold'] } })]);
  const stop = new AbortController();
  const match = { method: 'GET', path: '/secrets' };
  const blind = () => {
    site.proxy.rule({ match, respond: { status: 403 } });
    site.proxy.rule({ match, nth: 3, before: () => stop.abort() });
  };
  site.proxy.rule({ match: { method: 'DELETE' }, nth: 1, after: blind });
  await unfinished(site.web.delete({ signal: stop.signal }));
  expect(await site.listed()).toEqual(['x']);
});

test('Roles in two namespaces are enough, and a member beyond them fails', async ({ site }) => {
  const [second, third] = [await admin.namespace(), await admin.namespace()];
  const account = await restrictedAccount(plane, site.ns, [{ namespace: site.ns }, { namespace: second }]);
  const web = inventoryVia(account, site.ns);
  await web.apply([configMap('near'), ...secrets(20, second)]);
  await web.apply([configMap('near'), ...secrets(15, second)]);
  expect(await admin.list('v1', 'Secret', second)).toHaveLength(15);

  await site.web.apply([configMap('far', third)], { prune: false });
  const result = await unfinished(web.delete());
  expect(outcomes(result).far).toBe('failed forbidden');
  expect(messageFor(result, 'far')).toContain('inventory release');
  expect(await site.listed()).toEqual(['far']);
  expect(await admin.list('v1', 'Secret', second)).toEqual([]);

  await web.release(['configmap/far']);
  await web.delete();
  expect(await site.alive(configMap('far', third))).toEqual(['far']);
});

test('a caller who may get and not list still sees every member', async ({ site }) => {
  const verbs = ['get', 'create', 'update', 'patch', 'delete'];
  const web = inventoryVia(await restrictedAccount(plane, site.ns, [{ namespace: site.ns, verbs }]), site.ns);
  await web.apply(secrets(20));
  expect(new Set(Object.values(outcomes(await web.delete())))).toEqual(new Set(['deleted']));
});

const expired = { match: ({ query }) => query.has('continue'), respond: { status: 410 } };

/** Objects that sort before the others, and so fill the first page of a list. */
async function crowd(count: number, build: (name: string) => object) {
  for (let start = 0; start < count; start += 50)
    await Promise.all(Array.from({ length: 50 }, (_, index) => admin.create(build(`a${start + index}`))));
}

test('members beyond an expired list token are still found', async ({ site }) => {
  await site.web.apply(secrets(20));
  await crowd(100, (name) => secret(name, site.ns));
  const rule = site.proxy.rule(expired);
  await site.web.delete();
  expect(rule.hits).toBeGreaterThan(0);
  expect(await admin.list('v1', 'Secret', site.ns)).toHaveLength(100);
});

test('a foreign object beyond an expired list token still holds its Namespace', async ({ site }) => {
  const team = unique('team');
  await site.web.apply([namespaceObject(team)]);
  const { uid } = (await admin.get(namespaceObject(team))).metadata;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: team, uid }];
  await crowd(500, (name) => secret(name, team, { metadata: { ownerReferences } }));
  await admin.create(secret('theirs', team));
  const rule = site.proxy.rule(expired);
  expect(messageFor(await site.web.delete(), team)).toContain('theirs');
  expect(rule.hits).toBeGreaterThan(0);
});
