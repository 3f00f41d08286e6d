import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { object, plane, scratchFile, secret, toYaml } from '../support/index.js';
import { noted, settings, task } from './app.js';
import { runBesideHelm } from './beside-helm.js';

const as = (events: string, weight: number, policy?: string) => ({
  'helm.sh/hook': events,
  'helm.sh/hook-weight': weight,
  ...(policy && { 'helm.sh/hook-delete-policy': policy }),
});

test('a chart with every kind of hook runs the same hooks in the same order as under Helm, and leaves none', async () => {
  const chart = dirname(scratchFile('Chart.yaml', 'apiVersion: v2\nname: hooks\nversion: 1.0.0\n'));
  mkdirSync(join(chart, 'templates'));
  const objects = [
    settings('app', '{{ .Values.version }}'),
    noted(secret('login'), as('pre-install,pre-upgrade', -20)),
    task('z-first', '1', as('pre-install,pre-upgrade', -10, 'before-hook-creation,hook-succeeded')),
    task('b-same-weight', '1', as('pre-install', 2)),
    task('a-same-weight', '1', as('pre-install', 2, 'hook-succeeded')),
    task('a-tenth', '{{ .Values.version }}', as('pre-install,pre-upgrade,post-upgrade', 10)),
    noted(
      object('v1', 'Pod', 'a-pod', '', { spec: task('x').spec.template.spec }),
      as('post-install,post-upgrade', 11),
    ),
    task('backup', '1', as('pre-delete', 0)),
    task('sweep', '1', as('post-delete', 0, 'hook-succeeded')),
    task('smoke', '1', as('test', 0)),
    task('undo', '1', as('pre-rollback,post-rollback', 0)),
  ];
  writeFileSync(join(chart, 'templates', 'all.yaml'), toYaml(objects));

  const { helm, inventory } = await runBesideHelm(plane, chart, ['--set=version=one'], ['--set=version=two']);
  expect(helm.ran).toEqual([
    ['z-first', 'a-same-weight', 'b-same-weight', 'a-tenth', 'a-pod'],
    ['z-first', 'a-tenth', 'a-tenth', 'a-pod'],
    ['backup', 'sweep'],
  ]);
  expect(inventory).toEqual({ ran: helm.ran, left: [] });
});
