import { expect } from 'vitest';
import { settings, task, test } from '../rollout/app.js';
import { admin, configMap, type Json } from '../support/index.js';

const DEPENDS_ON = 'kube-inventory.dev/depends-on';

test('an export applies although its members depend on hooks, or on a member that is missing', async ({
  site,
  kubelet,
}) => {
  await site.web.apply([
    task('migrate', '1', { hook: 'pre-install' }),
    task('spent', '1', { hook: 'pre-install', 'hook-delete-policy': 'hook-succeeded' }),
    settings('seed', '1', { hook: 'pre-install', wave: 5 }),
    settings('base'),
    settings('lost'),
    settings('app', '1', { 'depends-on': 'job/migrate, cm/base, job/spent, cm/seed, cm/lost' }),
    settings('other', '1', { 'depends-on': 'Job/migrate' }),
  ]);
  await kubelet.stop();
  await admin.delete(configMap('lost', site.ns));
  const warnings: string[] = [];

  const exported = await site.web.export({ onEvent: (event: Json) => warnings.push(event.message) });
  await site.web.apply(exported);

  const dependsOn = exported.map(({ metadata }) => [metadata.name, metadata.annotations?.[DEPENDS_ON]]);
  expect(Object.fromEntries(dependsOn)).toStrictEqual({
    app: 'cm/base',
    base: undefined,
    other: undefined,
    seed: undefined,
  });
  expect(warnings.join()).toContain('without its depends-on job/migrate, job/spent, cm/seed, cm/lost');
});
