import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { eventually } from '../../e2e/support/eventually.js';
import { startGitServer } from '../../e2e/support/git-server.js';
import { scratch } from '../../e2e/support/process.js';
import { configMap, failure, gitFixture, names, render } from './render-support.js';

const { renderFiles } = await gitFixture();
const files = { 'a.yaml': configMap('a') };
const chart = (template: string) => ({
  'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
  'templates/a.yaml': template,
});
afterEach(() => vi.unstubAllEnvs());

async function silentServer() {
  const server = await startGitServer({ hang: true });
  onTestFinished(() => server.close());
  return { server, spec: { source: { git: { url: `${server.url}/x.git` } } } };
}

test('twenty hanging fetches hold up no other render, and an abort leaves no process or file', async () => {
  const { server, spec } = await silentServer();
  const temporary = scratch();
  vi.stubEnv('TMPDIR', temporary);
  const controller = new AbortController();
  const hanging = Array.from({ length: 20 }, () =>
    failure(render(spec, { signal: AbortSignal.any([controller.signal]) })),
  );
  await eventually(() => server.hanging() === 20);
  expect(await names(renderFiles(files))).toEqual(['a']);
  expect([server.hanging(), readdirSync(temporary).length]).toEqual([20, 20]);

  controller.abort(new Error('deleted'));
  expect(await Promise.all(hanging)).toEqual(Array(20).fill('deleted'));
  // The connections belong to git's own children.
  await eventually(() => server.hanging() === 0, { timeoutMs: 20_000 });
  expect(readdirSync(temporary)).toEqual([]);
});

test('a fetch that never ends is stopped at the time limit', async () => {
  const { spec } = await silentServer();
  expect(await failure(render(spec, { limits: { seconds: 3 } }))).toBe('git fetch did not finish in 3s');
});

test('a checkout past its limits is refused', async () => {
  const limits = { checkoutBytes: 2 ** 20, checkoutFiles: 2 };
  expect(await failure(renderFiles({ zeros: Buffer.alloc(2 ** 21) }, { limits }))).toBe(
    'the checkout is larger than 1 MiB',
  );
  expect(await failure(renderFiles({ noise: randomBytes(2 ** 21) }, { limits }))).toBe(
    'git fetch downloaded more than 1 MiB',
  );
  expect(await failure(renderFiles({ a: '', b: '', c: '' }, { limits }))).toMatch(/more than 2 files/);
});

test('a renderer that prints too much is stopped', async () => {
  const given = { renderer: { helm: {} }, limits: { outputBytes: 2 ** 20 } };
  const large = chart(`${configMap('a')}data: {a: {{ repeat 2000000 "x" }} }`);
  expect(await failure(renderFiles(large, given))).toBe('helm template printed more than 1 MiB');
});

test.runIf(process.platform === 'linux')('a renderer that takes too much memory is stopped', async () => {
  const given = { renderer: { helm: {} }, limits: { memoryBytes: 128 * 2 ** 20 } };
  const greedy = chart(
    '{{ $held := repeat 200000000 "x" }}{{ range until 100000 }}{{ sha256sum $held }}{{ end }}',
  );
  expect(await failure(renderFiles(greedy, given))).toBe('helm template used more than 128 MiB of memory');
});

test.each([
  ['git', { source: { git: { url: 'http://127.0.0.1/x.git' } } }],
  ['kustomize', { source: { configMap: { name: 'x' } }, render: { kustomize: {} } }],
  ['helm', { source: { configMap: { name: 'x' } }, render: { helm: {} } }],
])('a missing %s is named', async (program, spec) => {
  vi.stubEnv('PATH', scratch());
  const data = { 'kustomization.yaml': 'resources: []', 'Chart.yaml': '' };
  expect(await failure(render(spec, { data }))).toMatch(new RegExp(`^${program} is not installed`));
});
