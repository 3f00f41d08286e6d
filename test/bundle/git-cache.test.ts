import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startGitServer } from '../../e2e/support/git-server.js';
import { scratch } from '../../e2e/support/process.js';
import { DownloadCache } from '../../src/bundle/sources/download-cache.js';
import { configMap, failure, names, newOperator, render, rendering } from './render-support.js';

const files = { 'a/a.yaml': configMap('a'), 'b/b.yaml': configMap('b') };

async function setUp({ auth, limits } = {}) {
  const server = await startGitServer({ auth });
  onTestFinished(() => server.close());
  const repository = await server.repository('app', files);
  const operator = newOperator(limits);
  const args = (uid, git = {}, given = {}) => [
    { source: { git: { url: repository.url, ...git } } },
    { operator, uid, ...given },
  ];
  return { server, repository, args };
}

test('Bundles on one repository fetch each commit once, whatever their paths', async () => {
  const { server, repository, args } = await setUp();
  const all = async () =>
    (
      await Promise.all([...'ababab'].map((path, index) => names(render(...args(`${index}`, { path })))))
    ).join('');
  expect([await all(), server.fetches]).toEqual(['ababab', 1]);
  expect([await all(), server.fetches]).toEqual(['ababab', 1]);
  await repository.commit({ 'b/b.yaml': configMap('c') });
  expect([await all(), server.fetches]).toEqual(['acacac', 2]);
});

test('a commit that was fetched with one Secret is not served to a Bundle with another, or none', async () => {
  const auth = { username: 'deploy', password: 'hunter2' };
  const { server, repository, args } = await setUp({ auth });
  const ref = await repository.commit({});
  const git = { ref, secretName: 'git' };
  await render(...args('a', git, { secret: auth }));
  await render(...args('b', git, { secret: auth }));
  expect(server.fetches).toBe(1);
  const wrong = { secret: { ...auth, password: 'wrong' } };
  for (const other of [args('c', git, wrong), args('d', { ref }), args('a', git, wrong)]) {
    expect(await failure(render(...other))).toMatch(/authentication failed/);
  }
});

test('the revision names the ref and its commit, or is a hash of the source', async () => {
  const { repository, args } = await setUp();
  const commit = await repository.commit({});
  await repository.tag('v1');
  await repository.commit({ 'a/a.yaml': configMap('same-name') }, { branch: 'v1' });
  const at = async (ref) => (await rendering(...args('a', { ref }))).revision;
  expect([await at(undefined), await at('v1'), await at(commit)]).toEqual([
    `main@${commit}`,
    `v1@${commit}`,
    commit,
  ]);
  const hashes = await Promise.all(
    [...'aab'].map(async (name) => (await rendering({ source: { inline: configMap(name) } })).revision),
  );
  expect([hashes[0], new Set(hashes).size]).toEqual([expect.stringMatching(/^sha256:[\da-f]{32}$/), 2]);
});

test.each([
  ['sha256', 'sha1'],
  ['sha1', 'sha256'],
] as const)('a %s repository is fetched by a git whose default hash is %s', async (hash, byDefault) => {
  const { server } = await setUp();
  const repository = await server.repository(hash, undefined, hash);
  const commit = await repository.commit(files);
  // The operator's environment does not reach git, so the default has to be the program's own.
  const git = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
  const bin = scratch({ git: `#!/bin/sh\nGIT_DEFAULT_HASH=${byDefault} exec '${git}' "$@"` });
  chmodSync(join(bin, 'git'), 0o755);
  vi.stubEnv('PATH', bin + delimiter + process.env.PATH);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const ref of ['main', commit]) {
    const { objects, revision } = await rendering({ source: { git: { url: repository.url, ref } } });
    expect([objects.length, revision.split('@').at(-1)]).toEqual([2, commit]);
  }
});

test('too many objects are refused by their count, and not tried again until the source changes', async () => {
  const { repository, args } = await setUp({ limits: { objects: 1 } });
  const refusal = await render(...args('a')).catch((error) => error);
  expect(refusal.message).toBe(
    'more than 1 objects are too many for one ledger. Split them between Bundles.',
  );
  await expect(render(...args('a'))).rejects.toBe(refusal);
  await repository.commit({ b: null });
  expect(await names(render(...args('a')))).toEqual(['a']);
});

/** Fills a new folder with `content` unless the cache has something for `key`, and gives what it then holds. */
async function fill(
  cache,
  key,
  content,
  { signal = new AbortController().signal, before = async () => {} } = {},
) {
  const folder = scratch();
  await cache.fill(folder, key, signal, () =>
    before().then(() => writeFileSync(join(folder, 'pack'), content)),
  );
  const held = readFileSync(join(folder, 'pack'), 'utf8');
  rmSync(folder, { recursive: true });
  return held;
}

test.each([{ downloads: 2 }, { bytes: 10 }])('past %j the least recently used commit goes', async (bound) => {
  const cache = new DownloadCache(bound);
  onTestFinished(() => cache.clear());
  for (const key of 'abac') await fill(cache, key, 'old');
  expect([await fill(cache, 'a', 'new'), await fill(cache, 'b', 'new')]).toEqual(['old', 'new']);
});

test('those who wait for a fetch share its failure, but not its cancellation', async () => {
  const cache = new DownloadCache();
  onTestFinished(() => cache.clear());
  const before = vi.fn(() => Promise.reject(new Error('failed')));
  const both = [1, 2].map(() => failure(fill(cache, 'a', '', { before })));
  expect([await Promise.all(both), before.mock.calls.length]).toEqual([['failed', 'failed'], 1]);

  const cancelled = failure(fill(cache, 'a', '', { before, signal: AbortSignal.abort() }));
  expect(await Promise.all([cancelled, fill(cache, 'a', 'own')])).toEqual(['failed', 'own']);
});
