import { expect } from 'vitest';
import { admin, configMap, deployment, job, secret, service } from '../support/index.js';
import {
  annotated,
  KEEP,
  memberWrites,
  messageFor,
  outcomes,
  test,
  unfinished,
  withFinalizer,
} from './site.js';

const ONCE = { 'kube-inventory.dev/once': 'true' };
const RECREATE = { 'kube-inventory.dev/recreate': 'true' };
const password = (value: string, more = {}) =>
  secret('db', '', annotated({ ...ONCE, ...more }, { stringData: { password: value } }));
const frozen = (key: string, annotations: object = RECREATE, extra = {}) =>
  configMap('x', '', annotated(annotations, { immutable: true, data: { key }, ...extra }));
const running = (image: string) => ({
  template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } },
});

test('a once object is not updated, not even by --full, and is still pruned', async ({ site }) => {
  await site.web.apply([password('first')]);
  site.proxy.reset();
  expect(outcomes(await site.web.diff([password('second')]))).toEqual({ db: 'unchanged once' });
  await site.web.apply([password('second')], { full: true });
  expect(site.proxy.writes()).toEqual([]);
  expect(outcomes(await site.web.apply([configMap('x')])).db).toBe('deleted');
});

test('a once object that is gone is not created again while its entry stands', async ({ site }) => {
  await site.web.apply([password('first')]);
  await admin.delete(secret('db', site.ns));
  await site.web.apply([password('first')]);
  expect(await site.alive(secret('db', site.ns))).toEqual([]);
  await site.web.apply([configMap('x')]);
  expect(outcomes(await site.web.apply([password('first')])).db).toBe('created');
});

test('a once object whose create failed is created by the next run', async ({ site }) => {
  site.proxy.rule({ match: { method: 'PATCH' }, times: 1, respond: { status: 403 } });
  await unfinished(site.web.apply([password('first')]));
  expect(outcomes(await site.web.apply([password('second')]))).toEqual({ db: 'created' });
});

test('a once object keeps its value when adopted, and gets a keep marker added later', async ({ site }) => {
  const { data } = await admin.create(secret('db', site.ns));
  await site.web.apply([password('other')], { adopt: true });
  await site.web.apply([password('other', KEEP)]);
  expect(outcomes(await site.web.delete())).toEqual({ db: 'released keep' });
  expect((await admin.get(secret('db', site.ns))).data).toEqual(data);
});

test('an immutable change fails with the way out, and recreate makes it', async ({ site }) => {
  await site.web.apply([job('migrate', '', { spec: running('a') })]);
  const uid = await admin.uid(job('migrate', site.ns));
  const refused = await unfinished(site.web.apply([job('migrate', '', { spec: running('b') })]));
  expect(outcomes(refused)).toEqual({ migrate: 'failed immutable' });
  expect(messageFor(refused, 'migrate')).toContain('kube-inventory.dev/recreate');

  const next = job('migrate', site.ns, annotated(RECREATE, { spec: running('b') }));
  expect(outcomes(await site.web.diff([next]))).toEqual({ migrate: 'created recreated' });
  expect(await admin.uid(next)).toBe(uid);
  expect(outcomes(await site.web.apply([next]))).toEqual({ migrate: 'created recreated' });
  expect(await admin.uid(next)).not.toBe(uid);
  expect(await site.entries()).toMatchObject([{ uid: await admin.uid(next) }]);
});

test.for([
  ['is invalid', { ports: [{ port: -1 }] }],
  ['is invalid and also changes an immutable field', { clusterIP: '127.96.77.7', ports: [{ port: -1 }] }],
] as const)('recreate leaves the live Service when the new one %s', async ([, spec], { site }) => {
  await site.web.apply([service('api', '', annotated(RECREATE))]);
  const live = await admin.get(service('api', site.ns));
  const result = await unfinished(site.web.apply([service('api', '', annotated(RECREATE, { spec }))]));
  expect(messageFor(result, 'api')).toContain('port');
  expect(await admin.get(live)).toEqual(live);
});

test('an invalid value that holds the word "immutable" is reported as invalid', async ({ site }) => {
  const result = await unfinished(
    site.web.apply([configMap('x', '', { metadata: { labels: { a: 'immutable infra' } } })]),
  );
  expect(outcomes(result)).toEqual({ x: 'failed rejected' });
});

test.for(['live object', 'new manifest'])(
  'recreate yields to a keep marker on the %s',
  async (where, { site }) => {
    await site.web.apply([frozen('1')]);
    if (where === 'live object') await admin.patch(configMap('x', site.ns), annotated(KEEP));
    const next = frozen('2', where === 'live object' ? RECREATE : { ...RECREATE, ...KEEP });
    expect(messageFor(await unfinished(site.web.apply([next])), 'x')).toContain('keep');
    expect(site.proxy.seen({ method: 'DELETE' })).toEqual([]);
  },
);

test('recreate waits for a finalizer, and the entry stays if it does not end', async ({ site }) => {
  await site.web.apply([frozen('1', RECREATE, withFinalizer)]);
  const stop = new AbortController();
  const onEvent = ({ type }) => type === 'waiting' && stop.abort();
  const result = await unfinished(site.web.apply([frozen('2')], { signal: stop.signal, onEvent }));
  expect(outcomes(result)).toEqual({ x: 'failed terminating' });
  expect(await site.listed()).toEqual(['x']);
});

test("an autoscaler's replicas stay under ignore-fields, also when the image changes", async ({ site }) => {
  function api(image: string) {
    const ignoring = { 'kube-inventory.dev/ignore-fields': '/spec/replicas' };
    const manifest = deployment('api', site.ns, annotated(ignoring, { spec: { replicas: 2, paused: true } }));
    manifest.spec.template.spec.containers[0].image = image;
    return manifest;
  }
  const spec = async () => (await admin.get(api(''))).spec;
  await site.web.apply([api('a')]);
  await site.web.apply([api('b')]);
  expect((await spec()).replicas).toBe(2);

  await admin.patch(api(''), { spec: { replicas: 7 } }, 'scale');
  await site.web.apply([api('b')]);
  site.proxy.reset();
  expect(outcomes(await site.web.diff([api('b')]))).toEqual({ api: 'unchanged' });
  await site.web.apply([api('b')]);
  expect(memberWrites(site.proxy)).toEqual([]);
  await site.web.apply([api('c')]);
  expect(await spec()).toMatchObject({ replicas: 7, template: api('c').spec.template });

  const scale = () => admin.patch(api(''), { spec: { replicas: 9 } }, 'scale');
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, before: scale });
  await site.web.apply([api('d')]);
  expect((await spec()).replicas).toBe(9);

  await admin.patch(api(''), { spec: { replicas: 4 } }, 'scale');
  expect((await site.web.list()).entries).toMatchObject([{ state: 'present' }]);
});
