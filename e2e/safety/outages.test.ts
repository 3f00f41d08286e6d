import { expect, onTestFinished, test } from 'vitest';
import {
  configMap,
  customKind,
  eventually,
  namespaceObject,
  object,
  ownPlane,
  unique,
} from '../support/index.js';
import { messageFor, openSite, outcomes, unfinished } from './site.js';

const plane = await ownPlane();
const { admin } = plane;

async function newSite() {
  const site = await openSite(plane);
  onTestFinished(site.close);
  return site;
}

const deadApi = (group: string) =>
  object('apiregistration.k8s.io/v1', 'APIService', `v1.${group}`, '', {
    spec: {
      group,
      version: 'v1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
      service: { namespace: 'default', name: 'missing' },
    },
  });

const accept = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join();
const untilStale = () =>
  eventually(async () =>
    JSON.stringify((await admin.request('GET', '/apis', undefined, { accept })).body).includes('"Stale"'),
  );

test('while an API group is down its entries stay, and other work succeeds', async () => {
  const site = await newSite();
  const { group, crd, instance } = customKind();
  const team = unique('team');
  await admin.create(crd);
  await site.web.apply([instance('widget'), configMap('old')]);
  await site.direct('team').apply([namespaceObject(team)]);

  // Without its label the APIService that the server keeps for a CRD is ours to break.
  const api = deadApi(group);
  await admin.patch(api, { metadata: { labels: null }, spec: api.spec });
  await untilStale();

  await site.direct('other').apply([configMap('a')]);
  expect(outcomes(await site.direct('other').apply([configMap('b')]))).toEqual({
    a: 'deleted',
    b: 'created',
  });
  const held = await site.direct('team').apply([configMap('c')]);
  expect(outcomes(held)[team]).toBe('held in-use');
  expect(messageFor(held, team)).toContain(group);

  const wanted = await unfinished(site.direct().apply([instance('widget'), configMap('new')]));
  expect(outcomes(wanted)).toEqual({
    widget: 'failed unavailable',
    new: 'created',
    old: 'held apply-failed',
  });
  expect(outcomes(await unfinished(site.direct().delete()))).toEqual({
    widget: 'failed unavailable',
    new: 'deleted',
    old: 'deleted',
  });
  expect(await site.listed()).toEqual(['widget']);

  // The server puts its own back.
  await admin.delete(api);
  await eventually(() => site.direct().delete());
  expect(await admin.list(`${group}/v1`, 'Widget')).toEqual([]);
});

test('a dead APIService of our own goes first, so that our Namespace can terminate', async () => {
  const site = await newSite();
  const team = namespaceObject(unique('team'));
  await site.web.apply([team, deadApi(`${unique('dead')}.example.com`)]);
  await untilStale();
  expect(Object.values(outcomes(await site.web.delete()))).toEqual(['deleted', 'deleted']);
  expect(await admin.get(team)).toBeUndefined();
});

test('after the API server went down in the middle of a run, nothing is lost', async () => {
  const site = await newSite();
  const members = ['a', 'b', 'c', 'd'].map((name) => configMap(name, site.ns));
  let restarted;
  const after = () => new Promise<void>((down) => (restarted = plane.restartApiServer(down)));
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 2, after, fault: 'lose-reply' });
  await site.web.apply(members, { concurrency: 1, lockTtlMs: 5000 }).catch(() => {});
  await restarted;

  expect((await site.alive(...members)).length).toBeGreaterThanOrEqual(2);
  await site.direct().delete();
  expect(await site.alive(...members)).toEqual([]);
});
