import { expect } from 'vitest';
import { admin, configMap, customKind, deployment, eventually, secret, service } from '../support/index.js';
import {
  FINALIZER,
  messageFor,
  noFinalizer,
  outcomes,
  settled,
  test,
  unfinished,
  withFinalizer,
} from './site.js';

/** Options that stop a run once it says that it waits. */
function untilItWaits() {
  const stop = new AbortController();
  return { signal: stop.signal, onEvent: ({ type }) => type === 'waiting' && stop.abort() };
}

test('when one object is invalid the others are created, nothing is pruned, and delete takes all', async ({
  site,
}) => {
  await site.web.apply([secret('old')]);
  const invalid = service('invalid', site.ns, { spec: { ports: [{ port: -1 }] } });
  expect(outcomes(await unfinished(site.web.apply([configMap('a'), invalid, deployment('b')])))).toEqual({
    a: 'created',
    invalid: 'failed rejected',
    b: 'created',
    old: 'held apply-failed',
  });
  await site.web.delete();
  expect(await site.alive(configMap('a', site.ns), deployment('b', site.ns), secret('old', site.ns))).toEqual(
    [],
  );
  expect(await site.listed()).toBeUndefined();
});

test('a controller outlives its custom resource, however many runs that takes', async ({ site }) => {
  const { crd, instance } = customKind();
  const [widget, controller] = [
    instance('widget', site.ns, withFinalizer),
    deployment('controller', site.ns),
  ];
  await site.web.apply([crd, controller, widget]);

  for (let attempt = 0; attempt < 2; attempt++) {
    const result = await unfinished(site.web.delete(untilItWaits()));
    expect(outcomes(result).widget).toBe('failed terminating');
    expect(messageFor(result, 'widget')).toContain(FINALIZER);
    expect(await site.alive(controller, crd)).toHaveLength(2);
    expect(await site.listed()).toHaveLength(3);
  }
  await site.web.delete({
    onEvent: ({ type }) => type === 'waiting' && void admin.patch(widget, noFinalizer).catch(() => {}),
  });
  expect(await site.alive(controller, crd)).toEqual([]);
});

test('a wanted member that is terminating is created again once it is gone', async ({ site }) => {
  const x = configMap('x', site.ns);
  await site.web.apply([x]);
  await admin.patch(x, withFinalizer);
  await admin.delete(x);
  expect(outcomes(await unfinished(site.web.apply([x, secret('y')], untilItWaits())))).toEqual({
    x: 'failed terminating',
    y: 'created',
  });
  await admin.patch(x, noFinalizer);
  expect(outcomes(await site.web.apply([x])).x).toMatch(/^created/);
});

test('a member with no mark stays a member while it terminates', async ({ site }) => {
  const x = configMap('x', site.ns);
  await admin.create(configMap('x', site.ns, withFinalizer));
  await site.web.record([x]);
  await admin.delete(x);
  await unfinished(site.web.apply([x], untilItWaits()));
  expect(outcomes(await settled(site.web.delete(untilItWaits())))).toEqual({ x: 'failed terminating' });
});

test('a CRD that is never served fails every run, not only the first', async ({ site }) => {
  const { group, crd } = customKind();
  await admin.create(crd);
  const names = { kind: 'Widget', plural: 'others' };
  const clashing = { ...crd, metadata: { name: `others.${group}` }, spec: { ...crd.spec, names } };
  for (let attempt = 0; attempt < 2; attempt++)
    expect(Object.values(outcomes(await unfinished(site.web.apply([clashing]))))).toEqual([
      'failed rejected',
    ]);
  await site.web.delete();
  expect(await admin.get(clashing)).toBeUndefined();
});

test('a failed update is tried again by the next run', async ({ site }) => {
  const next = configMap('x', site.ns, { data: { key: 'next' } });
  await site.web.apply([configMap('x')]);
  site.proxy.rule({ match: { method: 'PATCH' }, times: 1, respond: { status: 403 } });
  await unfinished(site.web.apply([next]));
  expect((await site.web.list()).entries[0].message).toContain('injected');
  expect(outcomes(await site.web.apply([next]))).toEqual({ x: 'updated' });
  expect((await site.web.list()).entries[0].message).toBeUndefined();
});

test('a run whose commit is refused does not claim success', async ({ site }) => {
  site.proxy.rule({ match: { method: 'PUT' }, respond: { status: 403 } });
  expect((await unfinished(site.web.apply([secret('x')]))).error).toContain('ledger');
  expect(await site.listed()).toEqual(['x']);
});

test('nothing is created when the intent cannot be written', async ({ site }) => {
  site.proxy.rule({ match: { write: true, path: '/configmaps' }, respond: { status: 403 } });
  await unfinished(site.web.apply([secret('x')]));
  expect(await admin.list('v1', 'Secret', site.ns)).toEqual([]);
});

test('a ledger that a finalizer holds after a delete is left empty and unlocked', async ({ site }) => {
  await site.web.apply([secret('x')]);
  await admin.patch(configMap('inventory.web', site.ns), withFinalizer);
  await settled(site.web.delete(untilItWaits()));
  expect([await site.isLocked(), await site.listed()]).toEqual([false, []]);
});

test('a CRD and its instance work the first time, in a process that has cached discovery', async ({
  site,
}) => {
  const { crd, instance } = customKind();
  await site.web.apply([configMap('x')]);
  const set = [instance('widget', site.ns), crd, configMap('x')];
  const created = { widget: 'created', [crd.metadata.name]: 'created', x: 'unchanged' };
  expect(outcomes(await site.web.diff(set))).toEqual(created);
  expect(outcomes(await site.web.apply(set))).toEqual(created);

  await admin.delete(crd);
  await admin.gone(crd);
  await eventually(async () => (await admin.request('GET', `/apis/${set[0].apiVersion}`)).status === 404);
  await site.web.apply(set);
  expect(await site.alive(set[0])).toEqual(['widget']);
});

test('an instance may use a field that its CRD gains in the same run', async ({ site }) => {
  const { crd, instance } = customKind();
  const release = (...fields: string[]) => {
    const each = (value: unknown) => Object.fromEntries(fields.map((field) => [field, value]));
    const spec = { type: 'object', properties: each({ type: 'integer' }) };
    const next = structuredClone(crd);
    next.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties: { spec } };
    return [instance('widget', site.ns, { spec: each(1) }), next];
  };
  await site.web.apply(release('size'));
  expect(outcomes(await site.web.diff(release('size', 'weight'))).widget).toBe('updated');
  await site.web.apply(release('size', 'weight'));
  expect((await admin.get(instance('widget', site.ns))).spec).toEqual({ size: 1, weight: 1 });
});

test('a CRD that someone stopped serving is repaired, and its instance is found again', async ({ site }) => {
  const { crd, instance } = customKind();
  const widget = instance('widget', site.ns);
  await site.web.apply([crd, widget]);
  await admin.patch(crd, [{ op: 'add', path: '/spec/versions/0/served', value: false }]);
  await eventually(async () => (await admin.get(widget)) === undefined);
  await settled(site.web.apply([crd, widget]));
  expect(outcomes(await site.web.apply([crd, widget])).widget).toBe('unchanged');
});
