import { expect, test } from 'vitest';
import { configMap, failure, names, render } from './render-support.js';

const source = { configMap: { name: 'files' } };

test('inline text is read as manifests, and a fault in it has a line', async () => {
  expect(await names(render({ source: { inline: `${configMap('a')}---\n${configMap('b')}` } }))).toEqual([
    'a',
    'b',
  ]);
  expect(await failure(render({ source: { inline: `${configMap('a')}\tx` } }))).toMatch(/^inline:5: /);
});

test("a ConfigMap's manifest keys are read in order of name, and its other files are not", async () => {
  const data = { 'b.yaml': configMap('b'), c: configMap('c'), 'README.md': 'words' };
  const binaryData = { 'a.yml': btoa(configMap('a')) };
  expect(await names(render({ source }, { data, binaryData }))).toEqual(['a', 'b', 'c']);
});

test('a source with no manifests is an error, so that it prunes nothing', async () => {
  expect(await failure(render({ source: { inline: '# none' } }))).toBe(
    'no manifests found in spec.source.inline',
  );
  expect(await failure(render({ source }))).toBe('no manifests found in ConfigMap files');
});

test('a kustomization read as plain manifests names the renderer to set', async () => {
  const data = { 'kustomization.yaml': 'resources: []' };
  expect(await failure(render({ source }, { data }))).toMatch(/set spec.render.kustomize/);
});

test('aliases count towards the limit across files', async () => {
  const file = `${configMap('a')}a: &a ${'x'.repeat(1000)}\nb: [${'*a,'.repeat(60)}]`;
  const limits = { outputBytes: 100_000 };
  expect(await render({ source }, { data: { a: file }, limits })).toHaveLength(1);
  expect(await failure(render({ source }, { data: { a: file, b: file }, limits }))).toMatch(/larger than/);
});

test('a text of millions of tiny values is refused before it is parsed', async () => {
  expect(await failure(render({ source: { inline: `[${'[],'.repeat(1e6)}` } }))).toMatch(
    /^inline has more than/,
  );
});
