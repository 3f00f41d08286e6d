import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { configMap as map, toYaml } from '../../e2e/support/objects.js';
import { scratch, scratchFile } from '../../e2e/support/process.js';
import { configMap, failure, render, rendering } from './render-support.js';

const add = (value: string) => JSON.stringify([{ op: 'add', path: '/data/added', value }]);
const patching = (objects: object[], ...patches: object[]) =>
  render({ source: { inline: toYaml(objects) }, patches });

test('JSON patches and strategic merge patches change what they name, and nothing else', async () => {
  const data = {
    on: 'yes',
    octal: '0644',
    date: '2024-01-01',
    odd: 'ab\u2028c 😀',
    empty: '',
    lines: ' a\n\tb \n',
  };
  const objects = [map('z'), map('a', 'other', { data }), map('gone'), map('m')];
  expect(
    await patching(
      objects,
      { target: { name: 'z' }, patch: add('json') },
      { patch: `${configMap('m')}data: {key: merged}` },
      { patch: `${configMap('gone')}$patch: delete` },
    ),
  ).toEqual([
    map('z', '', { data: { key: 'value', added: 'json' } }),
    objects[1],
    map('m', '', { data: { key: 'merged' } }),
  ]);
});

test('a hook and a member of one name are both patched', async () => {
  const hook = map('a', '', { metadata: { annotations: { 'helm.sh/hook': 'pre-install' } } });
  const patched = await patching(
    [hook, map('a'), map('b'), map('b')],
    { target: { name: 'a' }, patch: add('x') },
    { patch: `${configMap('b')}data: {added: z}` },
  );
  expect(patched.map(({ metadata, data }) => `${metadata.name} ${data.added}`)).toEqual([
    'a x',
    'b z',
    'a x',
  ]);
});

test('a patch names no file, and one that fails quotes no value', async () => {
  const path = scratchFile('patch.yaml', `${configMap('a')}data: {key: private}`);
  expect(await failure(patching([map('a')], { path }))).toMatch(/^spec.patches: kustomize failed/);
  const failing = {
    target: { name: 'a' },
    patch: '[{ "op": "replace", "path": "/spec/x", "value": "hunter2" }]',
  };
  const message = await failure(patching([map('a')], failing));
  expect(message).toMatch(/^spec.patches: kustomize failed: .*\/spec\/x/);
  expect(message).not.toContain('hunter2');
});

test("a patch is among a chart's inputs", async () => {
  const cwd = scratch({
    'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
    'app/templates/a.yaml': toYaml([map('a')]),
  });
  const binaryData = { 'app.tgz': execFileSync('tar', ['czf', '-', 'app'], { cwd }).toString('base64') };
  const inputs = async (value: string) => {
    const patches = [{ target: { name: 'a' }, patch: add(value) }];
    return (
      await rendering(
        { source: { configMap: { name: 'chart' } }, render: { helm: {} }, patches },
        { binaryData },
      )
    ).inputs;
  };
  expect(new Set(await Promise.all(['a', 'a', 'b'].map(inputs))).size).toBe(2);
});
