// A table: each point at which a run can wait, by each thing that another run can do meanwhile.
import { describe, expect } from 'vitest';
import { noted } from '../rollout/app.js';
import { admin, ledgerOf, type Json } from '../support/index.js';
import {
  adopt,
  apply,
  everyHook,
  hook,
  member,
  record,
  recreated,
  release,
  remove,
  rename,
  values,
} from './manifests.js';
import { test, UNTIL_LIFTED, workflows, type Run, type Scene } from './scene.js';

interface Point {
  at: string;
  during: 'install' | 'upgrade' | 'delete';
  /** The object that is waited for, and why. */
  on: string;
  by: 'hook' | 'readiness' | 'finalizer';
  /** How many of the run's hooks have started by then. */
  hooksStarted: number;
  /** What the application has for this point alone. */
  extra?: (version: string) => Json[];
  wait?: true;
}

const sync = (version: string) => [hook('sync', version, { 'argocd.argoproj.io/hook': 'Sync', wave: 1 })];
const workflow = (version: string) => [
  noted(workflows.instance('workflow', '', { metadata: { labels: { version } } }), {
    'argocd.argoproj.io/hook': 'Sync',
    wave: 1,
  }),
];
const slow = (wave: number) => (version: string) => [
  member('slow', version, { wave, ...(version !== '1' && UNTIL_LIFTED) }),
];
/** Version 2 drops it, and version 3 wants it again. */
const stuck = (version: string) => (version === '2' ? [] : [member('stuck', version, { wave: 2 })]);
const atHook = (
  during: Point['during'],
  on: string,
  hooksStarted: number,
  extra?: Point['extra'],
): Point => ({
  ...{ at: `its ${on} hook`, by: 'hook' },
  ...{ during, on, hooksStarted, extra },
});

const POINTS: Point[] = [
  ...(['install', 'upgrade'] as const).flatMap((during) => [
    atHook(during, `pre-${during}`, 1),
    atHook(during, 'sync', 2, sync),
    atHook(during, `post-${during}`, 2),
  ]),
  atHook('upgrade', 'workflow', 2, workflow),
  { at: 'a wave', during: 'upgrade', on: 'slow', by: 'readiness', hooksStarted: 1, extra: slow(1) },
  {
    at: '--wait',
    during: 'upgrade',
    on: 'slow',
    by: 'readiness',
    hooksStarted: 1,
    extra: slow(2),
    wait: true,
  },
  {
    at: 'a finalizer in its prune',
    during: 'upgrade',
    on: 'stuck',
    by: 'finalizer',
    hooksStarted: 2,
    extra: stuck,
  },
  {
    ...{
      at: 'a finalizer in a recreate',
      during: 'upgrade',
      on: 'binding',
      by: 'finalizer',
      hooksStarted: 1,
    },
    extra: (version) => [recreated('binding', version, { wave: 1 })],
  },
  atHook('delete', 'pre-delete', 1),
  { at: 'a finalizer', during: 'delete', on: 'stuck', by: 'finalizer', hooksStarted: 1, extra: stuck },
  atHook('delete', 'post-delete', 2),
];

/** Version 1 is what is installed beforehand. The first run applies version 2, or deletes version 1. */
describe.concurrent.each(POINTS)('while the $during waits at $at', (point) => {
  const { during, on, by, extra = () => [], wait } = point;
  const deletes = during === 'delete';
  const own = deletes ? '1' : '2';
  const beforeMembers = on.startsWith('pre-');

  const app = (version: string, value = version) => [
    values(value),
    member('early', version),
    member(`only-${version}`, version),
    member('late', version, { wave: 2 }),
    ...extra(version),
    ...everyHook(version),
  ];
  const applyOf = (version: string, value?: string) => apply(app(version, value), { wait });
  const firstVerb = deletes ? remove : applyOf('2');
  const versionsOf = (version: string, value = version) =>
    Object.fromEntries(
      app(version)
        .filter(({ kind }) => kind !== 'Pod' && kind !== 'Workflow')
        .map(({ metadata: { name } }) => [name, name === 'values' ? value : version]),
    );
  const hooksOf = (event: string, version: string) =>
    [
      `pre-${event}`,
      ...(['sync', 'workflow'].includes(on) && event !== 'delete' ? [on] : []),
      `post-${event}`,
    ].map((name) => `${name} ${version}`);
  const allHooks = hooksOf(during, own);
  const hooksSoFar = allHooks.slice(0, point.hooksStarted);

  /** Gives the first run, paused, and a function for the hooks that have started since it did. */
  async function stopFirst(scene: Scene) {
    if (during !== 'install') await scene.complete(applyOf('1'));
    if (by === 'hook') scene.holdHook(on);
    if (by === 'readiness') scene.holdUnready(on);
    if (by === 'finalizer') await scene.holdByFinalizer(extra('1')[0]);
    const from = scene.writes.length;
    const first = await scene.startAndPause(firstVerb);
    expect([first.result, first.waitsFor, scene.hooksRun(from)]).toEqual([undefined, on, hooksSoFar]);
    return { first, hooks: () => scene.hooksRun(from) };
  }

  function expectSuperseded(run: Run, other?: RegExp) {
    expect([run.ending, run.writesSincePause]).toEqual(['superseded', []]);
    if (other)
      expect(run.result!.changes.find(({ reason }) => reason === 'superseded')!.message).toMatch(other);
  }

  async function expectLeft(scene: Scene, versions: object, untracked: string[] = []) {
    const left = await scene.look();
    expect(left.versions).toEqual(versions);
    expect(left.untracked, 'what no ledger lists').toEqual(untracked);
    expect(scene.unannounced(), 'deleted, and in no plan').toEqual([]);
    return left;
  }

  async function expectNothingLeft(scene: Scene) {
    expect((await expectLeft(scene, {})).ledgers).toEqual({});
  }

  describe.each(['earlier', 'later'])('and the %s run wakes first', (order) => {
    async function wake(scene: Scene, first: Run, second: Run) {
      if (by !== 'hook') await scene.lift(on);
      for (const run of order === 'earlier' ? [first, second] : [second, first]) await run.finish();
      expect(second.ending).toBe('ok');
    }

    if (deletes) {
      test('a second delete joins it', async ({ scene }) => {
        const { first, hooks } = await stopFirst(scene);
        await wake(scene, first, await scene.startAndPause(remove));
        expect([first.ending, hooks()]).toEqual(['ok', allHooks]);
        await expectNothingLeft(scene);
      });

      test.for([
        ['the same manifests', '1', '1'],
        ['other manifests', '3', '3'],
        ["only another ConfigMap's value", '1', '3'],
      ])(
        'an apply of %s supersedes it, and the next delete starts afresh',
        async ([, version, value], { scene }) => {
          const { first, hooks } = await stopFirst(scene);
          for (const name of ['pre-install', 'pre-upgrade']) scene.holdHook(name);
          await wake(scene, first, await scene.startAndPause(applyOf(version, value)));
          expectSuperseded(first, /appl/);
          await expectLeft(scene, versionsOf(version, value));
          // With every member gone it is an install. While members remain, the same manifests need no rollout.
          const rollouts =
            on === 'post-delete'
              ? [hooksOf('install', version)]
              : [hooksOf('upgrade', version), ...(value === '1' ? [[]] : [])];
          expect(rollouts).toContainEqual(hooks().slice(hooksSoFar.length));

          await scene.lift();
          const from = scene.writes.length;
          await scene.complete(remove);
          expect(scene.hooksRun(from)).toEqual(hooksOf('delete', version));
          await expectNothingLeft(scene);
        },
      );
      return;
    }

    test('an apply of the same manifests joins it', async ({ scene }) => {
      const { first, hooks } = await stopFirst(scene);
      await wake(scene, first, await scene.startAndPause(firstVerb));
      // Until the ConfigMap is written the two cannot be compared, so the later may take over.
      if (beforeMembers && first.superseded) expectSuperseded(first, /appl/);
      else expect(first.ending).toBe('ok');
      expect(hooks()).toEqual(allHooks);
      await expectLeft(scene, versionsOf('2'));
    });

    test('an apply of other manifests supersedes it', async ({ scene }) => {
      const { first, hooks } = await stopFirst(scene);
      await wake(scene, first, await scene.startAndPause(applyOf('3')));
      expectSuperseded(first, /appl/);
      // A run that only has its prune left has finished its rollout, but that is an upgrade either way.
      expect(hooks()).toEqual([...hooksSoFar, ...hooksOf(during, '3')]);
      await expectLeft(scene, versionsOf('3'));
    });

    test("an apply of only another ConfigMap's value supersedes it", async ({ scene }) => {
      const { first, hooks } = await stopFirst(scene);
      await wake(scene, first, await scene.startAndPause(applyOf('2', '3')));
      expectSuperseded(first, /appl/);
      // An install goes on, and does not repeat the hooks that have ended.
      const again = during === 'install' ? allHooks.slice(point.hooksStarted - 1) : allHooks;
      expect(hooks()).toEqual(beforeMembers ? allHooks : [...hooksSoFar, ...again]);
      await expectLeft(scene, versionsOf('2', '3'));
    });

    test('a delete supersedes it', async ({ scene }) => {
      const { first, hooks } = await stopFirst(scene);
      scene.holdHook('pre-delete');
      await wake(scene, first, await scene.startAndPause(remove));
      expectSuperseded(first, /delet/);
      expect(hooks().map((line) => line.replace(/-delete \d/, '-delete'))).toEqual([
        ...hooksSoFar,
        'pre-delete',
        'post-delete',
      ]);
      await expectNothingLeft(scene);
    });
  });

  test('a new inventory under the old name supersedes it, even with the same manifests', async ({
    scene,
  }) => {
    const { first } = await stopFirst(scene);
    await scene.lift();
    await scene.complete(remove);
    const from = scene.writes.length;
    await scene.complete(apply(app(own).filter(({ metadata }) => metadata.name !== 'slow')));
    expectSuperseded(await first.finish());
    expect(scene.hooksRun(from)).toEqual(hooksOf('install', own));
    await expectLeft(scene, { ...versionsOf(own), slow: undefined });
  });

  test.for([
    ['adopted', adopt],
    ['recorded', record],
  ] as const)('what is %s meanwhile stays a member', async ([, add], { scene }) => {
    const { first, hooks } = await stopFirst(scene);
    const { metadata, ...precious } = member('precious', '0');
    await admin.create({ ...precious, metadata: { ...metadata, namespace: scene.ns } });
    await scene.complete(add('precious'));
    await first.finish();
    if (!deletes) {
      expect([first.ending, hooks()]).toEqual(['ok', allHooks]);
      return void (await expectLeft(scene, { ...versionsOf('2'), precious: '0' }));
    }
    const { versions, untracked } = await scene.look();
    expect([first.ending, versions.precious, untracked]).toEqual(['superseded', '0', []]);
    await scene.complete(remove);
    expect(hooks().at(-1)).toBe('post-delete 1');
    await expectNothingLeft(scene);
  });

  // Before the first member and after the last there is none to release.
  if (on !== 'pre-install' && on !== 'post-delete')
    test('what is released meanwhile is neither deleted nor taken back', async ({ scene }) => {
      const { first, hooks } = await stopFirst(scene);
      const names = during === 'install' ? ['early'] : ['early', 'only-1'];
      await scene.complete(release(names));
      const before = await scene.look();
      await first.finish();
      expect([first.ending, hooks()]).toEqual(['ok', allHooks]);
      const released = Object.fromEntries(names.map((name) => [name, before.versions[name]]));
      const { objects } = await expectLeft(scene, { ...(!deletes && versionsOf('2')), ...released }, names);
      for (const name of names) expect(objects[name]).toEqual(before.objects[name]);
    });

  test('a release of all members supersedes it', async ({ scene }) => {
    const { first } = await stopFirst(scene);
    await scene.complete(release('all'));
    expectSuperseded(await first.finish());
    expect((await scene.look()).ledgers).toEqual({});
  });

  test('a ledger that is deleted by hand is not brought back', async ({ scene }) => {
    const { first } = await stopFirst(scene);
    await admin.delete(ledgerOf('web', scene.ns));
    await first.finish();
    expect(first.writesSincePause).toEqual([]);
    // A delete cannot tell this from a second delete that has finished.
    if (!deletes) expectSuperseded(first);
  });

  test('a rename supersedes it, and its work goes on under the new name', async ({ scene }) => {
    const { first, hooks } = await stopFirst(scene);
    await scene.complete(rename, 'store');
    expectSuperseded(await first.finish());
    const { ledgers, untracked } = await scene.look();
    expect([Object.keys(ledgers), untracked]).toEqual([['store'], []]);
    await scene.complete(firstVerb, 'store');
    // As after an apply, the next delete starts afresh.
    expect(hooks()).toEqual(deletes ? [...hooksSoFar, ...allHooks] : allHooks);
    await expectLeft(scene, deletes ? {} : versionsOf('2'));
  });
});
