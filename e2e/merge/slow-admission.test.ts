// These tests mostly wait for a webhook, so they all run at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import { admissionPolicy } from '../safety/policy.js';
import { gate, memberWrites, outcomes, test, unfinished, type Site } from '../safety/site.js';
import { admin, configMap, eventually, ledgerOf, plane, secret, type Json } from '../support/index.js';
import { ownerKind, renderSize } from '../support/operator-library.js';

vi.setConfig({ maxConcurrency: 20, testTimeout: 300_000 });

/** More than the command's default lock of 30 s allows a write, and within a webhook's limit of 30 s. */
const SLOW_MS = 28_000;

const isLedger = ({ name }: Json) => name.startsWith('inventory.');
const isMember = ({ resource }: Json) => resource.resource === 'secrets';

/** Delays the writes that `applies` picks, until the function that it gives is called. */
const slowDown = (namespace: string, ms: number, applies: (request: Json) => boolean) =>
  admissionPolicy(namespace, (request) =>
    request.name !== 'probe' && applies(request) ? sleep(ms, undefined, { ref: false }) : undefined,
  );

const lockOf = async ({ ns }: Site) => JSON.parse((await admin.get(ledgerOf('web', ns))).data.lock);

test('an operator with its defaults gets through a webhook of 7 s on members and ledger', async ({
  site,
}) => {
  const { create, ns, ledgerNamespace } = await ownerKind(admin);
  const lifts = await Promise.all([ns, ledgerNamespace].map((one) => slowDown(one, 7000, () => true)));
  const reconcile = createReconciler(connect(site.proxy.kubeConfig), { ledgerNamespace, render: renderSize });
  const { conditions } = await reconcile(await create('shop'));
  expect(conditions).toMatchObject([{ status: 'True', reason: 'Applied' }]);
  expect(await site.alive(configMap('shop', ns))).toEqual(['shop']);
  await Promise.all(lifts.map((lift) => lift()));
});

test('a hung webhook that fails open after 30 s, on members and ledger, needs no flag', async ({ site }) => {
  const hang = ({ name }: Json) => (name === 'probe' ? undefined : new Promise<void>(() => {}));
  const lift = await admissionPolicy(site.ns, hang, { failurePolicy: 'Ignore' });
  const { code, stdout } = await plane.inventory(['apply', 'web', '-n', site.ns, '-f', '-'], {
    stdin: JSON.stringify(secret('a')),
  });
  expect(code, stdout).toBe(0);
  expect([await site.alive(secret('a', site.ns)), await site.isLocked()]).toEqual([['a'], false]);
  await lift();
});

test('a second run waits for one whose write takes longer than the default lock allows', async ({ site }) => {
  const lift = await slowDown(site.ns, SLOW_MS, (request) => request.name === 'a' && !request.oldObject);
  const first = site.web.apply([secret('a')]);
  await eventually(() => memberWrites(site.proxy).length > 0);
  const second = site.direct().apply([secret('b')]);
  expect(outcomes(await first)).toEqual({ a: 'created' });
  expect(outcomes(await second)).toEqual({ a: 'deleted', b: 'created' });
  await lift();
});

test.for([
  ['SIGKILL', 30],
  ['SIGSTOP', 3],
] as const)(
  'after %s, a create that is still in admission under a lock lengthened from %i s cannot land after the takeover',
  async ([signal, seconds], { site }) => {
    const [retried, held] = [gate(), gate()];
    let attempts = 0;
    const lift = await admissionPolicy(site.ns, (request) => {
      if (!isMember(request)) return undefined;
      if (++attempts === 2) void retried.wait();
      return held.wait();
    });
    const running = site.command(['apply', 'web', `--lock-ttl=${seconds}s`], [secret('late')]);
    await retried.reached;
    running.child.kill(signal);
    const { ttlMs } = await lockOf(site);
    expect(ttlMs).toBeGreaterThan(seconds * 1000);
    expect(parseInt(memberWrites(site.proxy).at(-1)!.query.get('timeout')!)).toBeLessThan(ttlMs);
    await site.direct().delete();

    held.open();
    await eventually(() => memberWrites(site.proxy).every(({ status }) => status !== undefined));
    await Promise.all([running.kill(), lift()]);
    expect([await site.alive(secret('late', site.ns)), await site.listed()]).toEqual([[], undefined]);
  },
);

// A short lock stands for the default one, since each case waits for a lengthened one to expire.
test.for(['POST ledger', 'CREATE new', 'UPDATE changed', 'DELETE old', 'commit'])(
  'killed in a webhook slower than its lock, at %s, a run leaves a later delete no member to miss',
  async (moment, { site }) => {
    const [old, changed, added] = ['old', 'changed', 'new'].map((name) => secret(name, site.ns));
    const stranger = await admin.create(secret('stranger', site.ns));
    if (moment !== 'POST ledger') await site.direct().apply([old, changed]);
    const step = (request: Json) => {
      if (!isLedger(request)) return `${request.operation} ${request.name}`;
      return request.operation === 'CREATE' ? 'POST ledger' : !request.object?.data.lock && 'commit';
    };
    const arrived = gate();
    const lift = await slowDown(site.ns, 2500, (request) => {
      if (step(request) === moment) void arrived.wait();
      return true;
    });
    const next = [{ ...changed, stringData: { password: 'next' } }, added];
    const running = site.command(['apply', 'web', '--lock-ttl=2s'], next);
    await arrived.reached;
    expect((await running.kill()).signal).toBe('SIGKILL');

    await lift();
    await site.direct().delete();
    await eventually(() => site.proxy.writes().every(({ status }) => status !== undefined));
    expect([await site.alive(old, changed, added), await site.listed()]).toEqual([[], undefined]);
    expect(await admin.get(stranger)).toEqual(stranger);
  },
);

test.for(['taking', 'renewing'])(
  'Ctrl-C while %s the lock behind a webhook of 5 s leaves the ledger unlocked',
  async (when, { site }) => {
    const writing = gate();
    const lift = await slowDown(site.ns, 5000, (request) => {
      const locks = isLedger(request) && request.object.data.lock;
      if (locks && (when === 'taking' || request.operation === 'UPDATE')) void writing.wait();
      return true;
    });
    site.proxy.rule({ match: { method: 'PATCH' }, fault: 'hang' });
    const running = site.command(['apply', 'web'], [secret('a')]);
    await writing.reached;
    const { code, json } = await running.kill('SIGINT');
    expect([code, outcomes(json)]).toEqual([1, { a: 'failed aborted' }]);
    await eventually(() => site.proxy.seen({ method: 'PUT' }).every(({ status }) => status !== undefined));
    expect([await site.isLocked(), await site.listed()]).toEqual([false, ['a']]);
    await lift();
  },
);

test("a run's timeout names the request that was slow", async ({ site }) => {
  const lift = await slowDown(site.ns, SLOW_MS, isMember);
  const { changes } = await unfinished(site.web.apply([secret('a')], { timeoutMs: 15_000 }));
  expect(changes[0].message).toMatch(/timed out after 15s: PATCH \S+\/secrets\/a .*admission webhook/);
  await lift();
});

test('a write that no limit is long enough for fails with a sentence', async ({ site }) => {
  const hang = ({ name }: Json) => (name === 'a' ? new Promise<void>(() => {}) : undefined);
  const mutating = { failurePolicy: 'Ignore', kind: 'MutatingWebhookConfiguration' };
  const lifts = [await admissionPolicy(site.ns, hang, mutating), await admissionPolicy(site.ns, hang)];
  const { changes } = await unfinished(site.web.apply([configMap('a')], { lockTtlMs: 60_000 }));
  expect(changes[0].message).toMatch(/^the API server gave up on the write after 3\ds: .*admission webhook/);
  expect(await site.isLocked()).toBe(false);
  await Promise.all(lifts.map((lift) => lift()));
});
