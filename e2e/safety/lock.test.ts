import { expect } from 'vitest';
import { admin, configMap, eventually, ledgerOf, secret } from '../support/index.js';
import { admissionPolicy } from './policy.js';
import {
  gate,
  isLedgerRequest,
  memberWrites,
  outcomes,
  settled,
  test,
  unfinished,
  type Site,
} from './site.js';

const named = (namespace: string, ...names: string[]) => names.map((name) => secret(name, namespace));

/** Stops the first write to a member on its way, once the run holds the lock. */
function pause({ proxy }: Site, hook: 'before' | 'after' = 'before') {
  const paused = gate();
  proxy.rule({ match: { write: true, path: '/secrets' }, nth: 1, [hook]: paused.wait });
  return paused;
}

test('a second run waits for a holder that renews, for longer than the lock lives', async ({ site }) => {
  const paused = pause(site, 'after');
  const first = site.web.apply(named(site.ns, 'a'), { lockTtlMs: 6000 });
  await paused.reached;
  const events = [];
  const second = site.direct().apply(named(site.ns, 'b'), { onEvent: (event) => events.push(event) });
  // The holder gives up on its write in time, and then reads the object again.
  site.proxy.rule({ match: { method: 'GET', path: '/secrets' }, before: paused.wait });
  await eventually(() => events.length > 0);
  const renewals = () => site.proxy.seen({ method: 'PUT' }).length;
  const before = renewals();
  await eventually(() => renewals() > before + 5);
  expect(events).toEqual([{ type: 'waiting', message: expect.stringContaining('locked by') }]);

  paused.open();
  await first;
  expect(outcomes(await second)).toEqual({ a: 'deleted', b: 'created' });
});

test('a run that times out waiting names the holder, and writes nothing', async ({ site }) => {
  const paused = pause(site);
  const first = site.web.apply(named(site.ns, 'a'));
  await paused.reached;
  const { error } = await unfinished(site.direct().apply(named(site.ns, 'b'), { timeoutMs: 5000 }));
  expect(error).toContain(`pid ${process.pid}`);
  paused.open();
  await first;
  expect(await site.listed()).toEqual(['a']);
});

test.for(['1970-01-01T00:00:00Z', '2999-01-01T00:00:00Z'])(
  "a dead run's lock lasts its lifetime and no longer, though its clock said %s",
  async (since, { site }) => {
    await site.web.apply(named(site.ns, 'a'));
    const lock = JSON.stringify({ id: 'dead', holder: 'elsewhere', ttlMs: 2000, beat: 1, since });
    await admin.patch(ledgerOf('web', site.ns), { data: { lock } });
    const started = performance.now();
    await site.web.apply(named(site.ns, 'a'));
    expect(performance.now() - started).toBeGreaterThan(2000);
    expect(await site.isLocked()).toBe(false);
  },
);

test('a frozen holder that wakes after a takeover writes to no member, and exits 1', async ({ site }) => {
  const members = named(site.ns, 'a', 'b', 'c');
  const running = site.command(['apply', 'web', '--lock-ttl=2s', '--concurrency=1'], members);
  const frozen = gate();
  const freeze = () => (running.child.kill('SIGSTOP'), void frozen.wait());
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, after: freeze });
  await frozen.reached;
  await site.direct().apply(named(site.ns, 'z'));
  const ledger = await admin.get(ledgerOf('web', site.ns));

  site.proxy.reset();
  running.child.kill('SIGCONT');
  const { code, json } = await running;
  expect([code, json.error]).toEqual([1, expect.stringContaining('lock')]);
  expect(memberWrites(site.proxy)).toEqual([]);
  expect(await admin.get(ledgerOf('web', site.ns))).toEqual(ledger);
  expect(await site.alive(...members)).toEqual([]);
});

test('a holder whose renewals do not arrive stops writing before it can be taken over', async ({ site }) => {
  const paused = pause(site, 'after');
  const members = named(site.ns, 'a', 'b', 'c');
  const first = unfinished(site.web.apply(members, { lockTtlMs: 2000, concurrency: 1 }));
  await paused.reached;
  const cut = site.proxy.rule({ match: isLedgerRequest, fault: 'hang' });
  const sent = () => memberWrites(site.proxy).length;
  await site.direct().delete();

  const before = sent();
  paused.open();
  cut.remove();
  await first;
  expect(sent()).toBe(before);
  expect(await site.alive(...members)).toEqual([]);
  expect(await site.listed()).toBeUndefined();
});

test('every write has a server-side timeout that ends before the lock can expire', async ({ site }) => {
  const options = { lockTtlMs: 10_000, adopt: true };
  await admin.create(secret('theirs', site.ns));
  const kept = secret('kept', site.ns, { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } });
  await site.web.apply([kept, ...named(site.ns, 'a', 'b', 'theirs')], options);
  await site.web.release(['secret/b'], options);
  await site.web.delete(options);
  const writes = site.proxy.writes();
  expect(new Set(writes.map(({ method }) => method))).toEqual(new Set(['POST', 'PUT', 'PATCH', 'DELETE']));
  for (const { query, path } of writes) {
    expect(query.get('timeout'), path).toMatch(/^\d+ms$/);
    expect(parseInt(query.get('timeout')!), path).toBeLessThan(options.lockTtlMs);
  }
});

test.for([
  ['wanted again', {}],
  ['wanted again and marked once', { 'kube-inventory.dev/once': 'true' }],
])("a killed run's late DELETE misses an object that is %s", async ([, annotations], { site }) => {
  const x = secret('x', site.ns, { metadata: { annotations } });
  await site.direct().apply([x]);
  const uid = await admin.uid(x);
  const late = pause(site);
  const running = site.command(['delete', 'web', '--lock-ttl=2s']);
  await late.reached;
  await running.kill();

  await site.direct().apply([x]);
  late.open();
  const [request] = site.proxy.seen({ method: 'DELETE' });
  expect(await eventually(() => request.status ?? false)).toBe(409);
  expect(await admin.uid(x)).toBe(uid);
});

test('an AbortSignal stops a run, which commits what it did and unlocks', async ({ site }) => {
  const stop = new AbortController();
  const onEvent = (event) => event.type === 'change' && stop.abort();
  const options = { signal: stop.signal, concurrency: 1, onEvent };
  const result = await unfinished(site.web.apply(named(site.ns, 'a', 'b'), options));
  expect(outcomes(result)).toEqual({ a: 'created', b: 'failed aborted' });
  expect(await site.isLocked()).toBe(false);
  expect((await site.entries())![0]).toMatchObject({ uid: await admin.uid(secret('a', site.ns)) });
});

test('a run that is aborted before it starts writes nothing', async ({ site }) => {
  await unfinished(site.web.apply([configMap('x')], { signal: AbortSignal.abort() }));
  expect(site.proxy.writes()).toEqual([]);
});

test.for(['SIGINT', 'SIGTERM'] as const)(
  '%s ends a run whose request hangs, and leaves the ledger unlocked',
  async (signal, { site }) => {
    const rule = site.proxy.rule({ match: { method: 'PATCH', path: '/b' }, fault: 'hang' });
    const running = site.command(
      ['apply', 'web', '--concurrency=1', '--lock-ttl=10m'],
      named(site.ns, 'a', 'b'),
    );
    await eventually(() => rule.hits > 0);
    const { code, json } = await running.kill(signal);
    expect([code, outcomes(json)]).toEqual([1, { a: 'created', b: 'failed aborted' }]);
    expect([await site.isLocked(), await site.listed()]).toEqual([false, ['a', 'b']]);
  },
);

test('a ledger that is deleted during a run is not brought back', async ({ site }) => {
  const remove = () => admin.delete(ledgerOf('web', site.ns));
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, before: remove });
  expect((await unfinished(site.web.apply(named(site.ns, 'a')))).error).toContain('ledger was deleted');
  expect(await site.listed()).toBeUndefined();
});

test.for([
  ['deleted', (ledger) => admin.delete(ledger)],
  ['unlocked by hand', (ledger) => admin.patch(ledger, { data: { lock: null } })],
] as const)(
  'a run does not claim success when its ledger was %s and another run wrote it',
  async ([, meddle], { site }) => {
    const paused = pause(site);
    const first = settled(site.web.apply(named(site.ns, 'a'), { lockTtlMs: 600_000 }));
    await paused.reached;
    await meddle(ledgerOf('web', site.ns));
    await site.direct().apply(named(site.ns, 'b'));
    paused.open();
    expect((await first).ok).toBe(false);
    expect(await site.listed()).toEqual(['b']);
  },
);

test('a label put on the ledger during a run costs neither the lock nor the label', async ({ site }) => {
  const label = () => admin.patch(ledgerOf('web', site.ns), { metadata: { labels: { backup: 'daily' } } });
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, before: label });
  await site.web.apply(named(site.ns, 'a'));
  expect((await admin.get(ledgerOf('web', site.ns))).metadata.labels.backup).toBe('daily');
});

test('of two inventories that create one object at once, the loser never deletes it', async ({ site }) => {
  const [x] = named(site.ns, 'x');
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, before: () => site.direct('api').apply([x]) });
  expect(outcomes(await unfinished(site.web.apply([x])))).toEqual({ x: 'failed conflict' });
  await site.web.delete();
  expect(outcomes(await site.direct('api').apply([x]))).toEqual({ x: 'unchanged' });
});

test("a frozen holder's create, held up in admission, cannot land after a takeover", async ({ site }) => {
  const slow = gate();
  const lift = await admissionPolicy(site.ns, ({ name }) => (name === 'late' ? slow.wait() : undefined));
  const running = site.command(['apply', 'web', '--lock-ttl=5s'], named(site.ns, 'late'));
  await slow.reached;
  running.child.kill('SIGSTOP');
  await site.direct().delete();

  slow.open();
  await eventually(() => memberWrites(site.proxy).every(({ status }) => status !== undefined));
  await Promise.all([running.kill(), lift()]);
  expect(await site.alive(secret('late', site.ns))).toEqual([]);
});
