import { expect } from 'vitest';
import { admin, eventually, plane, restrictedAccount } from '../support/index.js';
import { inventoryVia, messageFor, outcomes, settled, unfinished } from '../safety/site.js';
import { latch, liveOf, openLatch, server, settings, standsAtGate, task, test } from './app.js';

test('a wait that fails keeps the old ConfigMap, and is a failed run with the cause on its entry', async ({
  site,
  kubelet,
}) => {
  await site.web.apply([server('api'), settings('settings-a')], { wait: true });
  const stop = new AbortController();
  const said: string[] = [];
  const onEvent = (event) => void (event.type === 'waiting' && said.push(event.message));
  const running = unfinished(
    site.web.apply([server('api', 'missing'), settings('settings-b')], {
      wait: true,
      onEvent,
      signal: stop.signal,
    }),
  );
  await eventually(() => expect(said.join()).toContain('ImagePullBackOff'));
  stop.abort();

  const result = await running;
  expect(outcomes(result)).toEqual({
    api: 'failed not-ready',
    'settings-b': 'created',
    'settings-a': 'held apply-failed',
  });
  expect(messageFor(result, 'api')).toMatch(/^updated, but not ready: .*ImagePullBackOff/);
  expect(await liveOf(settings('settings-a'), site.ns)).toBeDefined();
  const { lastRun, entries } = await site.web.list();
  expect([lastRun?.ok, lastRun?.waiting]).toEqual([false, undefined]);
  expect(entries.find(({ name }) => name === 'api')?.error).toContain('ImagePullBackOff');
  expect(kubelet.started).toHaveLength(2);
});

test('a run that waits fails as superseded once another has applied other manifests, and undoes nothing', async ({
  site,
  kubelet,
}) => {
  const first = unfinished(site.web.apply([server('api', 'missing')], { wait: true }));
  await standsAtGate(site);
  await site.direct().apply([server('api', '2'), settings('added')], { wait: true });

  expect(outcomes(await first)).toEqual({ api: 'failed superseded' });
  expect(await site.listed()).toEqual(['added', 'api']);
  expect((await site.web.list()).lastRun?.ok).toBe(true);
  expect(kubelet.started.at(-1)?.script).toBe('ok');
});

test("it is superseded too if only a ConfigMap's value differs, and not by the same manifests", async ({
  site,
}) => {
  const objects = (value: string) => [latch('gate'), settings('values', value)];
  const [first, twin] = [1, 2].map(() => settled(site.direct().apply(objects('1'), { wait: true })));
  await standsAtGate(site);
  await openLatch('gate', site.ns);
  expect([(await first).ok, (await twin).ok]).toEqual([true, true]);

  const overtaken = unfinished(site.web.apply([...objects('1'), latch('other')], { wait: true }));
  await standsAtGate(site);
  await site.direct().apply([...objects('2'), latch('other')]);
  await openLatch('other', site.ns);
  expect(outcomes(await overtaken).other).toBe('failed superseded');
  expect((await liveOf(settings('values'), site.ns)).data.key).toBe('2');
});

test('a Job with a TTL of 0 is seen to complete, and is not created again until its manifest changes', async ({
  site,
  kubelet,
}) => {
  const brief = (tag: string) => task('brief', tag, {}, { ttlSecondsAfterFinished: 0 });
  expect(outcomes(await site.web.apply([brief('1')], { wait: true }))).toEqual({ brief: 'created' });
  await eventually(async () => !(await liveOf(brief('1'), site.ns)));
  site.proxy.reset();
  expect(outcomes(await site.web.apply([brief('1')], { wait: true }))).toEqual({
    brief: 'unchanged completed',
  });
  expect(site.proxy.writes()).toEqual([]);

  // Nobody watches this one end.
  await site.web.apply([brief('2')]);
  await eventually(async () => !(await liveOf(brief('2'), site.ns)));
  expect((await site.web.wait()).ok).toBe(true);
  expect(outcomes(await site.web.apply([brief('2')]))).toEqual({ brief: 'unchanged completed' });
  expect(kubelet.order()).toEqual(['brief', 'brief']);
});

test('a Job with a TTL of 0 that fails fails the wait, and is not started again by it', async ({
  site,
  kubelet,
}) => {
  const result = await unfinished(
    site.web.apply([task('brief', 'fail', {}, { ttlSecondsAfterFinished: 0 })], { wait: true }),
  );
  expect(messageFor(result, 'brief')).toContain('BackoffLimitExceeded');
  expect(kubelet.order()).toEqual(['brief']);
});

test('`inventory wait` exits 0 once all are ready, and 1 if one fails, is missing, or there is no inventory', async ({
  site,
  kubelet,
}) => {
  expect((await site.command(['wait', 'web'])).code).toBe(1);
  await site.direct().apply([latch('gate'), server('api')]);
  const running = site.command(['wait', 'web']);
  await eventually(() => site.proxy.seen({ watch: true, path: 'configmaps' }).length > 0);
  await openLatch('gate', site.ns);
  expect((await running).code).toBe(0);

  await site.direct().apply([latch('gate'), task('migrate', 'fail')]);
  const failed = await site.command(['wait', 'web']);
  expect([failed.code, outcomes(failed.json)]).toEqual([
    1,
    { gate: 'unchanged', migrate: 'failed not-ready' },
  ]);
  await admin.delete(await liveOf(latch('gate'), site.ns));
  expect(messageFor(await unfinished(site.web.wait()), 'gate')).toBe('it is missing');
  expect([site.proxy.writes(), kubelet.order().length]).toEqual([[], 2]);
});

test('a caller that may not watch polls', async ({ site }) => {
  const account = await restrictedAccount(plane, site.ns, [
    { namespace: site.ns, verbs: ['get', 'create', 'patch', 'update', 'delete'] },
  ]);
  const running = inventoryVia(account, site.ns).apply([latch('gate')], { wait: true });
  await standsAtGate(site);
  await openLatch('gate', site.ns);
  expect((await running).ok).toBe(true);
});

test('a watch that breaks loses no change', async ({ site }) => {
  const running = site.web.apply([latch('gate')], { wait: true });
  await eventually(() => site.proxy.seen({ watch: true }).length > 0);
  site.proxy.rule({ match: { watch: true }, respond: { status: 500 } });
  site.proxy.disconnect();
  await openLatch('gate', site.ns);
  expect((await running).ok).toBe(true);
});

test('wait does not take a stranger of the same name for a member', async ({ site }) => {
  await site.web.apply([settings('a')]);
  const wait = () => plane.inventory(['wait', 'web', '-n', site.ns]);
  expect(await wait()).toMatchObject({ code: 0, stdout: expect.stringContaining('1 of 1 ready') });

  const stranger = { ...settings('a'), metadata: { name: 'a', namespace: site.ns } };
  await admin.delete(stranger);
  await admin.create(stranger);
  expect(await wait()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/is not ours[^]*0 of 1 ready/),
  });
});
