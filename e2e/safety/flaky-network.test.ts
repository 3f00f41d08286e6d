import { expect } from 'vitest';
import {
  admin,
  configMap,
  customKind,
  fiveKinds,
  namespaceObject,
  secret,
  unique,
  type Rule,
} from '../support/index.js';
import { annotated, KEEP, outcomes, test, unfinished } from './site.js';

const faults: Record<string, Rule> = {
  'answered 429': { respond: { status: 429 } },
  'answered 503': { respond: { status: 503 } },
  dropped: { fault: 'drop' },
  'left without its reply': { fault: 'lose-reply' },
};

test.for(Object.keys(faults))(
  'with one request in seven %s, apply, prune and delete each succeed in one run',
  async (fault, { site }) => {
    const [team, { crd, instance }] = [unique('team'), customKind()];
    const kept = secret('kept', site.ns, annotated(KEEP));
    const stays = [...fiveKinds(15, site.ns), crd, instance('widget', site.ns)];
    const dropped = [namespaceObject(team), ...fiveKinds(15, team)];
    const stranger = await admin.create(configMap('stranger', site.ns));
    const rule = site.proxy.rule({ every: 7, ...faults[fault] });
    async function actions(running) {
      const { hits } = rule;
      const { changes } = await running;
      expect(rule.hits).toBeGreaterThan(hits);
      return changes.map(({ action }) => action).sort();
    }
    const all = (objects: object[], action: string) => objects.map(() => action);

    const first = [...stays, ...dropped, kept];
    expect(await actions(site.web.apply(first))).toEqual(all(first, 'created'));
    expect(await site.alive(...first)).toHaveLength(first.length);

    const next = stays.map((one) => ({ ...one, metadata: { ...one.metadata, labels: { v: '2' } } }));
    expect(await actions(site.web.apply(next))).toEqual([
      ...all(dropped, 'deleted'),
      'released',
      ...all(stays, 'updated'),
    ]);
    expect(await site.alive(...dropped)).toEqual([]);
    expect((await site.entries())!.map(({ uid }) => uid).sort()).toEqual(
      (await Promise.all(stays.map((one) => admin.uid(one)))).sort(),
    );

    expect(await actions(site.web.delete())).toEqual(all(stays, 'deleted'));
    expect(await site.alive(...first, stranger)).toEqual(['kept', 'stranger']);
    expect(await site.listed()).toBeUndefined();
  },
);

test.for(['drop', 'lose-reply'] as const)(
  'every write, those of the ledger too, may meet the fault %s once',
  async (fault, { site }) => {
    const tried = new Set<string>();
    site.proxy.rule({
      fault,
      match: ({ write, method, path, body }) => {
        const key = `${method} ${path} ${body.includes('"lock"')}`;
        return write && tried.size < tried.add(key).size;
      },
    });
    const recreate = { 'kube-inventory.dev/recreate': 'true' };
    const frozen = (key) =>
      configMap('frozen', site.ns, annotated(recreate, { immutable: true, data: { key } }));
    const [kept, old, theirs] = [
      secret('kept', site.ns, annotated(KEEP)),
      secret('old'),
      secret('theirs', site.ns),
    ];
    await admin.create(theirs);
    for (const set of [
      [frozen('1'), kept, old],
      [frozen('2'), theirs],
    ]) {
      await site.web.apply(set, { adopt: true });
      tried.clear();
    }
    expect((await admin.get(frozen('2'))).data).toEqual({ key: '2' });
    await site.web.delete();
    expect(await site.alive(frozen('2'), kept, secret('old', site.ns), theirs)).toEqual(['kept']);
    expect(await site.listed()).toBeUndefined();
  },
);

test('a request is not repeated before its Retry-After', async ({ site }) => {
  const arrivals: number[] = [];
  const match = { method: 'PATCH' };
  site.proxy.rule({ match, before: () => arrivals.push(performance.now()) });
  site.proxy.rule({ match, times: 1, respond: { status: 429, headers: { 'retry-after': '2' } } });
  await site.web.apply([configMap('x')]);
  expect(arrivals).toHaveLength(2);
  expect(arrivals[1] - arrivals[0]).toBeGreaterThan(1950);
});

test.for([
  ['from the start', {}],
  ['to writes', { write: true }],
  ['to the commit', { method: 'PUT' }],
] as const)('a server that is silent %s does not hang a run', async ([, match], { site }) => {
  site.proxy.rule({ match, fault: 'hang' });
  expect((await unfinished(site.web.apply([secret('x')], { timeoutMs: 3000 }))).error).toContain('timed out');
});

test('a Retry-After beyond the timeout does not hang a run', async ({ site }) => {
  site.proxy.rule({
    match: { method: 'PATCH' },
    respond: { status: 429, headers: { 'retry-after': '3600' } },
  });
  await unfinished(site.web.apply([secret('x')], { timeoutMs: 3000 }));
  expect(await site.isLocked()).toBe(false);
});

test('a member that changes before every DELETE fails, and its entry stays', async ({ site }) => {
  const x = secret('x', site.ns);
  await site.web.apply([x]);
  const before = () => admin.patch(x, { metadata: { labels: { at: unique('t') } } });
  site.proxy.rule({ match: { method: 'DELETE' }, before });
  expect(outcomes(await unfinished(site.web.delete()))).toEqual({ x: 'failed conflict' });
  expect(await site.listed()).toEqual(['x']);
});
