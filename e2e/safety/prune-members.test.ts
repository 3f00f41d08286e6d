import { describe, expect } from 'vitest';
import { admin, configMap, job, ledgerOf, secret, eventually } from '../support/index.js';
import { annotated, KEEP, memberWrites, noMarks, outcomes, settled, test, type Site } from './site.js';

const drops = {
  prune: ({ web }: Site) => web.apply([], { allowEmpty: true }),
  delete: ({ web }: Site) => web.delete(),
};
const ARGO = 'argocd.argoproj.io/sync-options';

describe.concurrent.for(['prune', 'delete'] as const)('%s', (verb) => {
  const drop = drops[verb];

  test('counts an absent member as already gone', async ({ site }) => {
    await site.web.apply([configMap('x')]);
    await admin.delete(configMap('x', site.ns));
    expect(outcomes(await drop(site))).toEqual({ x: 'deleted already-gone' });
  });

  test('deletes a copy restored from a backup, which stands for its original', async ({ site }) => {
    const x = configMap('x', site.ns);
    await site.web.apply([x]);
    const { annotations } = (await admin.get(x)).metadata;
    await site.replace(configMap('x', site.ns, annotated(annotations)));
    expect(outcomes(await drop(site))).toEqual({ x: 'deleted' });
    expect(await admin.get(x)).toBeUndefined();
  });

  test('honours the keep marker of every tool on the live object, and takes our marks off', async ({
    site,
  }) => {
    const markers = [
      { annotations: KEEP },
      { annotations: { 'helm.sh/resource-policy': 'keep' } },
      { annotations: { 'cli-utils.sigs.k8s.io/on-remove': 'keep' } },
      { annotations: { 'client.lifecycle.config.k8s.io/deletion': 'detach' } },
      { annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } },
      { labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } },
      { annotations: { 'action.timoni.sh/prune': 'disabled' } },
      { annotations: { 'kapp.k14s.io/delete-strategy': 'orphan' } },
      { annotations: { [ARGO]: 'Validate=false, Prune=false,Delete=false' } },
    ];
    const members = markers.map((_, index) => configMap(`m${index}`, site.ns));
    await site.web.apply(members);
    await Promise.all(markers.map((metadata, index) => admin.patch(members[index], { metadata })));

    expect(Object.values(outcomes(await drop(site)))).toEqual(markers.map(() => 'released keep'));
    for (const [index, member] of members.entries()) {
      const { metadata, data } = await admin.get(member);
      expect([metadata.annotations, data]).toEqual([markers[index].annotations, member.data]);
    }
    expect((await site.listed()) ?? []).toEqual([]);
  });

  test("reads Argo CD's Prune=false and Delete=false each for its own verb", async ({ site }) => {
    await site.web.apply([
      configMap('prune', '', annotated({ [ARGO]: 'Prune=false' })),
      configMap('delete', '', annotated({ [ARGO]: 'Delete=false' })),
      configMap('off', '', annotated({ [ARGO]: 'Prune=true', 'kube-inventory.dev/keep': 'false' })),
    ]);
    expect(outcomes(await drop(site))).toEqual({
      prune: 'deleted',
      delete: 'deleted',
      off: 'deleted',
      [verb]: 'released keep',
    });
  });

  test('decides again when a member changes between the read and its DELETE', async ({ site }) => {
    const changes = {
      edited: (x) => admin.patch(x, { data: { key: 'other' } }),
      kept: (x) => admin.patch(x, annotated(KEEP)),
      replaced: (x) => site.replace(x),
      taken: (x) => site.direct('api').apply([x], { takeOver: true }),
    };
    const members = Object.keys(changes).map((name) => configMap(name, site.ns));
    await site.web.apply(members);
    for (const [name, change] of Object.entries(changes)) {
      const before = () => change(configMap(name, site.ns));
      site.proxy.rule({ match: { method: 'DELETE', path: `/${name}` }, times: 1, before });
    }
    expect(outcomes(await drop(site))).toEqual({
      edited: 'deleted',
      kept: 'released keep',
      replaced: 'released replaced',
      taken: 'released moved',
    });
    expect(await site.alive(...members)).toEqual(['kept', 'replaced', 'taken']);
  });

  test('leaves what another inventory took over, even when its marks are stripped', async ({ site }) => {
    const x = configMap('x', site.ns);
    await site.web.apply([x]);
    await site.direct('api').apply([x], { takeOver: true });
    await admin.patch(x, noMarks);
    expect(outcomes(await drop(site))).toEqual({ x: 'released moved' });
    expect(outcomes(await site.direct('api').delete())).toEqual({ x: 'deleted' });
  });

  test('goes by the UID when a rewound mark names an inventory that does not list it', async ({ site }) => {
    const x = configMap('x', site.ns);
    await site.direct('api').apply([x]);
    const { annotations } = (await admin.get(x)).metadata;
    await site.web.apply([x], { takeOver: true });
    await site.direct('api').apply([configMap('other')]);
    await admin.patch(x, annotated(annotations));
    expect(outcomes(await drop(site))).toEqual({ x: 'deleted' });
  });

  test.for([403, 404, 500])(
    "leaves an object with another inventory's mark when that ledger answers %i",
    async (status, { site }) => {
      const x = configMap('x', site.ns);
      await site.web.apply([x]);
      await site.direct('api').apply([x], { takeOver: true });
      const rule = site.proxy.rule({ match: { path: '/inventory.api' }, respond: { status } });
      await settled(drop(site));
      expect(rule.hits).toBeGreaterThan(0);
      expect(memberWrites(site.proxy).filter(({ method }) => method === 'DELETE')).toEqual([]);
    },
  );
});

test('taking the marks off a kept member never edits a stranger that has just replaced it', async ({
  site,
}) => {
  const x = configMap('x', site.ns, annotated({ ...KEEP, 'kube-inventory.dev/digest': 'theirs' }));
  await site.web.apply([configMap('x', site.ns, annotated(KEEP))]);
  let stranger;
  site.proxy.rule({
    match: { method: 'PATCH' },
    times: 1,
    before: async () => (stranger = await site.replace(x)),
  });
  expect(outcomes(await site.web.delete())).toEqual({ x: 'released replaced' });
  expect(await admin.get(x)).toEqual(stranger);
});

test("a deleted Job's pods go with it", async ({ site }) => {
  const pods = () => admin.list('v1', 'Pod', site.ns);
  await site.web.apply([job('once')]);
  await eventually(async () => (await pods()).length > 0);
  await site.web.delete();
  await eventually(async () => expect(await pods()).toEqual([]), { timeoutMs: 120_000 });
});

test('with pruning off a dropped member stays in the ledger, and a later run prunes it', async ({ site }) => {
  await site.web.apply([configMap('a'), secret('b')]);
  expect(outcomes(await site.web.apply([configMap('a')], { prune: false })).b).toBe('held no-prune');
  expect(await site.alive(secret('b', site.ns))).toEqual(['b']);
  expect(outcomes(await site.web.apply([configMap('a')])).b).toBe('deleted');
});

test('deleting an inventory that does not exist writes nothing, and says so', async ({ site }) => {
  expect(await site.web.delete()).toMatchObject({ ok: true, changes: [], notice: expect.any(String) });
  expect(site.proxy.writes()).toEqual([]);
  expect(await admin.get(ledgerOf('web', site.ns))).toBeUndefined();
});
