import { describe, expect, test } from 'vitest';
import { ledgerIn, openSite } from '../operator/site.js';
import { inventoryVia } from '../safety/site.js';
import {
  admin,
  configMap,
  eventually,
  ledgerOf,
  plane,
  restrictedAccount,
  serviceAccount,
  testProxy,
} from '../support/index.js';
import { ownerKind, testController } from '../support/operator-library.js';
import { reaches } from '../support/operator.js';
import { common, dataOf, patchOf, shared } from './members.js';

const kind = await ownerKind(admin);
/** Without the watches, and the list of ledgers with which a controller looks for orphans each minute. */
const requests = (proxy) => proxy.seen(({ watch, query }) => !watch && !query.has('labelSelector'));

test(
  '200 owners share one ConfigMap, and neither a repair nor an arrival costs each a request',
  { timeout: 600_000 },
  async () => {
    const [site, proxy] = await Promise.all([kind.apart(), testProxy()]);
    const manifest = shared(common(site.ns));
    const controller = await testController(proxy, site, {
      render: () => [manifest],
      settings: () => ({ wait: true }),
    });
    const owners = await Promise.all(
      Array.from({ length: 200 }, (_, index) => site.create(`owner-${index}`)),
    );
    for (const owner of owners) await reaches(admin, owner, 'Applied');
    /** The requests that an event leads to, until all is at rest again. */
    const costOf = async (event: () => Promise<unknown>) => {
      await controller.settled();
      proxy.requests.length = 0;
      await event();
      await controller.settled();
      return requests(proxy);
    };

    const touchAll = () =>
      Promise.all(owners.map((one) => admin.patch(one, { metadata: { labels: { poke: '1' } } })));
    expect((await costOf(touchAll)).filter(({ write }) => write)).toEqual([]);

    const arrival = await costOf(async () => reaches(admin, await site.create('late'), 'Applied'));
    expect(arrival.length).toBeLessThan(40);

    const repair = await costOf(async () => {
      await admin.patch(manifest, { data: { key: 'edited' } });
      await eventually(async () => (await dataOf(manifest)).key === 'value');
    });
    expect(repair.filter(({ write, path }) => write && path.endsWith('/common'))).toHaveLength(1);

    await Promise.all(owners.map((owner) => admin.delete(owner)));
    for (const owner of owners) await admin.gone(owner);
    expect(await dataOf(manifest)).toEqual(manifest.data);
    await admin.delete({ ...owners[0], metadata: { name: 'late', namespace: site.ns } });
    await admin.gone(manifest);
  },
);

test('a controller patches an object once it appears, and repairs its fields', async () => {
  const site = await kind.apart();
  const patch = patchOf(common(site.ns), { data: { ours: 'ours' } });
  const controller = await testController(plane, site, { render: () => [patch] });
  const owner = await site.create('owner');
  await eventually(async () => /never creates/.test(JSON.stringify((await admin.get(owner)).status)));
  await controller.settled();
  const isPatched = async () => (await dataOf(patch)).ours === 'ours';
  await admin.create(common(site.ns));
  await eventually(isPatched, { timeoutMs: 20_000 });
  await reaches(admin, owner, 'Applied');
  await controller.settled();
  await admin.patch(patch, { data: { ours: 'edited' } });
  await eventually(isPatched, { timeoutMs: 20_000 });
});

describe.concurrent('one step at a time', () => {
  const patchFor = (ns: string) => patchOf(configMap('theirs', ns), { data: { ours: 'ours' } });

  test('the garbage collector takes neither kind of member, also one that had a reference', async () => {
    const { ns, owner, operator } = await openSite();
    const settings = () => ({ ownerReferences: true });
    const plain = [common(ns), configMap('theirs', ns)];
    await operator({ settings, render: () => plain }).settle();
    const objects = [shared(common(ns)), patchFor(ns), shared(configMap('new', ns))];
    const { settle } = operator({ settings, render: () => objects });
    await settle();
    await settle(await admin.create(serviceAccount('other', ns)));
    for (const object of objects) expect((await admin.get(object)).metadata.ownerReferences).toBeUndefined();

    await admin.delete(owner);
    await settle();
    expect(await Promise.all(objects.map(dataOf))).toEqual([
      { key: 'value' },
      { key: 'value', ours: 'ours' },
      { key: 'value' },
    ]);
  });

  test('a lost ledger is rebuilt with the role of each member', async () => {
    const { ns, owner, operator } = await openSite();
    await admin.create(configMap('theirs', ns));
    const { settle } = operator({ render: () => [shared(common(ns)), patchFor(ns)] });
    await admin.delete(ledgerIn(await settle()));
    await admin.delete(owner);
    await settle();
    expect([await dataOf(common(ns)), await dataOf(patchFor(ns))]).toEqual([undefined, { key: 'value' }]);
  });

  /** A tenant's step, and then the cleanup that the operator does with its own rights once the account is gone. */
  async function asTenant(
    verbs: string[],
    render: (ns: string) => object,
    meanwhile?: (ns: string) => Promise<void>,
  ) {
    const { ns, owner, operator } = await openSite();
    const theirs = await admin.create(configMap('theirs', ns));
    await operator({ render: () => [shared(common(ns))] }).settle(
      await admin.create(serviceAccount('first', ns)),
    );
    const { name } = await restrictedAccount(plane, ns, [
      { namespace: ns, resources: ['configmaps'], verbs },
    ]);
    const { step, settle } = operator({
      render: () => [render(ns)],
      settings: () => ({ serviceAccountName: name }),
    });
    const before = await admin.get(common(ns));
    const [ready] = (await step()).conditions;
    await meanwhile?.(ns);
    await admin.delete(serviceAccount(name, ns));
    await admin.delete(owner);
    await settle();
    expect([await admin.get(theirs), await admin.get(before)]).toEqual([theirs, before]);
    return { ns, message: ready.message };
  }

  test('a tenant that may not delete a shared object cannot join it', async () => {
    const { message } = await asTenant(['get', 'list', 'patch'], (ns) => shared(common(ns)));
    expect(message).toContain('may not delete it');
  });

  test("a tenant's patch that was forbidden changes nothing at its cleanup", async () => {
    const { message } = await asTenant(['get', 'list'], (ns) =>
      patchOf(configMap('theirs', ns), { data: { key: 'x' } }),
    );
    expect(message).toContain('cannot patch');
  });

  test("a tenant's create that was forbidden gives it no hold on what another creates later", async () => {
    const later = (ns: string) => shared(configMap('later', ns));
    const { ns } = await asTenant(['get', 'list'], later, async (ns) => {
      await inventoryVia(plane, ns).apply([later(ns)]);
      await admin.delete(ledgerOf('web', ns));
    });
    expect(await dataOf(later(ns))).toBeDefined();
  });
});
