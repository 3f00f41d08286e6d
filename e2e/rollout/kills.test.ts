import { expect } from 'vitest';
import { admin, eventually, ledgerOf } from '../support/index.js';
import { liveOf, settings, task, test } from './app.js';

const SUCCEEDED = { 'helm.sh/hook-delete-policy': 'hook-succeeded' };
const release = (version: string) => [
  task('migrate', version, { hook: 'pre-upgrade', ...SUCCEEDED }),
  settings('first', version),
  settings('second', version, { wave: 1 }),
  settings(`only-${version}`, version, { wave: 1 }),
  task('notify', version, { hook: 'post-upgrade' }),
  task('backup', version, { hook: 'pre-delete' }),
  task('sweep', version, { hook: 'post-delete' }),
];

/**
 * Runs the command until it ends by itself, and kills it at the first write of each kind that it has not been
 * killed at before. So one rollout meets a kill at every write, each on top of what the earlier ones left.
 */
async function killedAtEveryWrite(
  site,
  moment: string,
  args: string[],
  objects: object[] | undefined,
  check: () => Promise<void>,
) {
  const killedAt = new Set<string>();
  const stepOf = ({ method, path, body }) => {
    const {
      entries = '',
      rollout = '{}',
      deletion = '{}',
      lock,
    } = (path.includes('/configmaps/inventory.') && JSON.parse(body).data) || {};
    const state = entries
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
      .map(({ name, phase, outdated }) => [name, phase, outdated]);
    return JSON.stringify([
      method,
      path,
      lock !== undefined,
      state,
      JSON.parse(rollout).done,
      JSON.parse(deletion).done,
    ]);
  };
  for (;;) {
    site.proxy.reset();
    const running = site.command(args, objects);
    const stop = () => running.kill();
    const match = (request) => request.write && killedAt.size < killedAt.add(stepOf(request)).size;
    site.proxy.rule({
      match,
      nth: 1,
      ...(moment === 'before' ? { before: stop, fault: 'drop' } : { after: stop, fault: 'lose-reply' }),
    });
    const { signal, code, stderr } = await running;
    await check();
    if (signal !== 'SIGKILL') return (expect(code, stderr).toBe(0), killedAt.size);
    // Stands for the time in which the lock would expire.
    const lock = (await admin.get(ledgerOf('web', site.ns)))?.data.lock;
    if (lock)
      await admin.patch(ledgerOf('web', site.ns), {
        data: { lock: JSON.stringify({ ...JSON.parse(lock), ttlMs: 1 }) },
      });
  }
}

test.for(['before', 'after'])(
  'an upgrade and a delete, killed %s every write, leak nothing, pass no closed gate and skip no hook',
  { timeout: 600_000 },
  async (moment, { site, kubelet }) => {
    const { ns } = site;
    await site.direct().apply(release('1'));
    const valueOf = async (name: string) => (await liveOf(settings(name), ns))?.data.key;
    const ran = (name: string) => kubelet.order().includes(name);
    const objects = async () =>
      [
        ...(await admin.list('v1', 'ConfigMap', ns)),
        ...(await admin.list('batch/v1', 'Job', ns)),
        ...(await admin.list('v1', 'Secret', ns)),
      ]
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== 'kube-root-ca.crt');
    const expectNoLeak = async () => {
      const listed = await site.listed();
      expect(listed ? [...listed, 'inventory.web'] : []).toEqual(expect.arrayContaining(await objects()));
    };

    const upgrades = await killedAtEveryWrite(site, moment, ['apply', 'web'], release('2'), async () => {
      // Each of these may hold only if those before it do.
      const steps = [
        ran('migrate'),
        (await valueOf('first')) === '2',
        (await valueOf('second')) === '2',
        ran('notify'),
        !(await valueOf('only-1')),
      ];
      expect(steps).toEqual(steps.toSorted().reverse());
      await expectNoLeak();
    });
    expect(await site.listed()).toEqual(['first', 'notify', 'only-2', 'second']);

    const deletes = await killedAtEveryWrite(site, moment, ['delete', 'web'], undefined, async () => {
      const steps = [
        ran('backup'),
        !(await valueOf('second')),
        !(await valueOf('first')),
        ran('sweep'),
        !(await site.listed()),
      ];
      expect(steps).toEqual(steps.toSorted().reverse());
      await expectNoLeak();
    });
    await eventually(async () => expect(await objects()).toEqual([]));
    expect(Math.min(upgrades, deletes)).toBeGreaterThan(12);
  },
);
