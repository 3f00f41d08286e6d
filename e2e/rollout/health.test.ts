// What opens a gate: the health of custom resources, and of all that is up a chain of dependencies.
import { beforeAll, expect } from 'vitest';
import { messageFor, outcomes, unfinished } from '../safety/site.js';
import { admin, customKind, object, type Json } from '../support/index.js';
import { argoKind, created, latch, liveOf, noted, openLatch, settings, standsAtGate, test } from './app.js';

const rollouts = argoKind('Rollout');
const plain = customKind();
const columned = customKind({ kind: 'Cache' });
Object.assign(columned.crd.spec.versions[0], {
  additionalPrinterColumns: [{ name: 'Ready', type: 'string', jsonPath: '.status.conditions[0].status' }],
});
beforeAll(() => Promise.all([rollouts.install(), admin.create(plain.crd), admin.create(columned.crd)]));

const report = async (manifest: Json, ns: string, status: object) =>
  admin.patch(await created(manifest, ns), { status }, 'status');
const condition = (type: string, status: string) => ({ conditions: [{ type, status }] });

function warningsInto(warnings: string[]) {
  return { onEvent: (event: Json) => event.type === 'warning' && warnings.push(event.message) };
}

test('a wait on an aborted Rollout fails, and prunes nothing', async ({ site }) => {
  const rollout = (size: number) => rollouts.instance('web', '', { spec: { size } });
  await site.web.apply([rollout(1), settings('v1')]);
  const running = unfinished(site.web.apply([rollout(2), settings('v2')], { wait: true }));
  await standsAtGate(site);
  await report(rollout(2), site.ns, { abort: true, phase: 'Degraded', observedGeneration: '2' });
  const result = await running;
  expect(outcomes(result)).toEqual({ web: 'failed not-ready', v2: 'created', v1: 'held apply-failed' });
  expect(messageFor(result, 'web')).toMatch(/status\/phase is Degraded.*ready-when/);
  expect(await liveOf(settings('v1'), site.ns)).toBeDefined();
});

test('with no status yet, a kind with a Ready column keeps its gate closed', async ({ site }) => {
  const [cache, app] = [columned.instance('first'), settings('app', '1', { 'depends-on': 'cache/first' })];
  const running = site.web.apply([cache, app]);
  await standsAtGate(site);
  const { entries } = await site.direct().list();
  expect(entries.find(({ name }) => name === 'first')).toMatchObject({
    health: 'waiting',
    healthMessage: expect.stringMatching(/Ready column.*ready-when/),
  });
  await report(cache, site.ns, condition('Ready', 'False'));
  expect(await liveOf(app, site.ns)).toBeUndefined();
  await report(cache, site.ns, condition('Ready', 'True'));
  expect((await running).ok).toBe(true);
});

test('a gate that opens on an assumption warns once for the kind, and list says so', async ({ site }) => {
  const widgets = ['a', 'b'].map((name) => plain.instance(name));
  const warningsOf = async (objects: Json[], options = {}) => {
    const warnings: string[] = [];
    await site.web.apply(objects, { ...options, ...warningsInto(warnings) });
    return warnings;
  };
  const once = [expect.stringMatching(/^Widget\.\S+ is assumed to be ready.*ready-when/)];
  const app = (key: string) => settings('app', key, { wave: 1 });
  expect(await warningsOf([...widgets, app('1')])).toEqual(once);
  expect(await warningsOf([...widgets, app('1')], { wait: true })).toEqual([]);
  expect(await warningsOf([...widgets, app('2')])).toEqual(once);
  const { json } = await site.command(['list', 'web']);
  expect(json.entries.filter(({ assumed }) => assumed).map(({ name }) => name)).toEqual(['a', 'b']);
  const declared = widgets.map((widget) => noted(widget, { 'ready-when': 'exists' }));
  expect(await warningsOf([...declared, app('3')])).toEqual([]);
});

test('a Pod whose image has changed is not ready until the kubelet has seen that', async ({ site }) => {
  const pod = (tag: string) =>
    object('v1', 'Pod', 'web', '', {
      spec: { containers: [{ name: 'a', image: `example.invalid/a:${tag}` }] },
    });
  const ready = (observedGeneration: number) =>
    report(pod('1'), site.ns, { phase: 'Running', observedGeneration, ...condition('Ready', 'True') });
  await site.web.apply([pod('1')]);
  const { status } = await ready(1);
  const running = site.web.apply([pod('2')], { wait: true });
  // Before 1.34 the server drops the field.
  if (status.observedGeneration) await standsAtGate(site).then(() => ready(2));
  expect(outcomes(await running)).toEqual({ web: 'updated' });
});

const chain = (db: string, app: string) => [
  settings('db', db, { 'ready-when': `/data/seen=${db}` }),
  settings('migration', '1', { 'depends-on': 'configmap/db' }),
  settings('cache', '1', { 'depends-on': 'configmap/migration' }),
  settings('app', app, { 'depends-on': 'configmap/cache' }),
];
const dbSees = async (ns: string, seen: string) =>
  admin.patch(await created(settings('db'), ns), { data: { seen } });
const appValue = async (ns: string) => (await liveOf(settings('app'), ns)).data.key;

test('an object waits while a change up its chain is outstanding, also in a later run', async ({ site }) => {
  await Promise.all([site.web.apply(chain('1', '1')), dbSees(site.ns, '1')]);
  for (const app of ['2', '3']) {
    const stop = new AbortController();
    const onEvent = ({ type }: Json) => type === 'waiting' && stop.abort();
    await unfinished(site.web.apply(chain('2', app), { signal: stop.signal, onEvent }));
    expect(await appValue(site.ns)).toBe('1');
  }
  const running = site.web.apply(chain('2', '3'));
  await dbSees(site.ns, '2');
  await running;
  expect(await appValue(site.ns)).toBe('3');
});

test('up the chain, what is unready with no change outstanding holds nothing back', async ({ site }) => {
  await Promise.all([site.web.apply(chain('1', '1')), dbSees(site.ns, '1')]);
  await dbSees(site.ns, 'down');
  await site.web.apply(chain('1', '2'));
  expect(await appValue(site.ns)).toBe('2');
});

test('a change that is itself behind a gate holds back the whole chain', async ({ site }) => {
  const objects = (version: string, ...first: Json[]) => [
    ...first,
    settings('db', version, first.length > 0 ? { 'depends-on': 'configmap/licence' } : {}),
    ...chain('1', version).slice(1),
  ];
  await site.web.apply(objects('1'));
  const running = site.web.apply(objects('2', latch('licence')));
  await standsAtGate(site);
  expect(await appValue(site.ns)).toBe('1');
  await openLatch('licence', site.ns);
  await running;
  expect(await appValue(site.ns)).toBe('2');
});
