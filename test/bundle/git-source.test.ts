import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { certificate } from '../../e2e/support/certificate.js';
import { startGitServer } from '../../e2e/support/git-server.js';
import { scratch } from '../../e2e/support/process.js';
import { configMap, failure, gitFixture, names, render } from './render-support.js';

const { server, repository, renderFiles } = await gitFixture();
const fromGit = (git: object, given?: object) => render({ source: { git } }, given);
const auth = { username: 'deploy', password: 'hunter2 $(x)' };
const files = { 'a.yaml': configMap('a') };
afterEach(() => vi.unstubAllEnvs());

async function ownServer(options) {
  const own = await startGitServer(options);
  onTestFinished(() => own.close());
  return (await own.repository('private', files)).url;
}

test('ref is a branch, a tag or a commit, and by default the default branch', async () => {
  const repo = await repository(files);
  const commit = await repo.commit({ 'a.yaml': configMap('old') });
  await repo.commit({ 'a.yaml': configMap('tagged') });
  await repo.tag('v1.0+x');
  await repo.commit({ 'a.yaml': configMap('head') });
  await repo.commit({ 'a.yaml': configMap('branch') }, { branch: 'feature/é' });
  const at = (ref) => names(fromGit({ url: repo.url, ref }));
  const found = await Promise.all([undefined, 'main', commit, 'v1.0+x', 'feature/é'].map(at));
  expect(found.flat()).toEqual(['head', 'head', 'old', 'tagged', 'branch']);
});

test('path is a folder, read with its subfolders, or one file', async () => {
  const { url } = await repository({
    ...files,
    'my app/b.yaml': configMap('b'),
    'my app/db/c.yml': configMap('c'),
    'my app/.ci/job.yaml': 'not: a manifest',
    'my app/LICENSE': 'words',
  });
  expect(await names(fromGit({ url, path: './my app/' }))).toEqual(['b', 'c']);
  expect(await names(fromGit({ url, path: 'my app/db/c.yml' }))).toEqual(['c']);
});

test('a wrong repository, ref or path is named', async () => {
  const { url } = await repository({ 'docs/README.md': 'words' });
  expect(await failure(fromGit({ url: `${server.url}/none.git` }))).toMatch(/^git fetch failed: .*not found/);
  expect(await failure(fromGit({ url, ref: 'nope' }))).toMatch(/couldn't find remote ref nope/);
  expect(await failure(fromGit({ url, path: 'deploy' }))).toBe(
    `path "deploy" of ${url} at HEAD does not exist`,
  );
  expect(await failure(fromGit({ url, path: 'docs' }))).toMatch(/^no manifests found in path "docs"/);
});

test('a server that is down is reported without a duration that would differ each time', async () => {
  const gone = await startGitServer();
  await gone.close();
  const message = await failure(fromGit({ url: `${gone.url}/x.git` }));
  expect(message).toMatch(/^git fetch failed: .*connect/i);
  expect(message).not.toMatch(/\d ms/);
});

test('credentials come from the Secret, and appear in no error', async () => {
  const git = { url: await ownServer({ auth }), secretName: 'git' };
  expect(await names(fromGit(git, { secret: { ...auth, password: `${auth.password}\n` } }))).toEqual(['a']);
  const message = await failure(fromGit(git, { secret: { ...auth, password: 'wrong-one' } }));
  expect(message).toMatch(/authentication failed/);
  expect(message).not.toContain('wrong-one');
  expect(await failure(fromGit(git, { secret: { token: 'x' } }))).toBe('Secret git has no key password');
});

test("the operator's own git settings and credentials are not used", async () => {
  const url = await ownServer({ auth });
  const home = scratch();
  const header = `Authorization: Basic ${btoa(`${auth.username}:${auth.password}`)}`;
  writeFileSync(join(home, '.gitconfig'), `[http]\nextraHeader = ${header}\n`);
  vi.stubEnv('HOME', home).stubEnv('GIT_CONFIG_PARAMETERS', `'http.extraHeader=${header}'`);
  expect(await failure(fromGit({ url }))).toMatch(/authentication failed/);
});

test('https is verified, against ca.crt if the Secret has one', async () => {
  const [cert, key] = Object.values(await certificate()).map((file) => readFileSync(file, 'utf8'));
  const url = await ownServer({ tls: { cert, key } });
  expect(await failure(fromGit({ url }))).toMatch(/certificate/);
  expect(await names(fromGit({ url, secretName: 'git' }, { secret: { 'ca.crt': cert } }))).toEqual(['a']);
});

test("ssh needs the Secret's key and known_hosts", async () => {
  const url = `${server.url.replace('http://', 'ssh://git@')}/x.git`;
  expect(await failure(fromGit({ url }))).toMatch(/needs secretName/);
  const secret = { 'ssh-privatekey': 'x' };
  expect(await failure(fromGit({ url, secretName: 'git' }, { secret }))).toBe(
    'Secret git has no key known_hosts',
  );
});

const url = `${server.url}/refused.git`;
test.each([
  ...['/srv/repo', '../repo', 'file:///srv/repo', 'ext::true', 'fd::3', '--upload-pack=true'].map((url) => ({
    url,
  })),
  ...['ssh://-oProxyCommand=true/x', 'git@-oProxyCommand=true:x', 'git@127.0.0.1:-x', `${url}\n`].map(
    (url) => ({ url }),
  ),
  { url: url.replace('//', '//user:hunter2@') },
  { url: url.replace('//', '//hunter2@') },
  ...['--upload-pack=true', 'main:other', '+main', 'refs/*', '../x', 'main\n'].map((ref) => ({ url, ref })),
  ...['..', '../repository', 'a/../../b', '/srv'].map((path) => ({ url, path })),
])('%j is refused before git runs', async (git) => {
  const message = await failure(fromGit(git));
  expect(message).toMatch(/^spec.source.git.\w+ .*is refused/);
  expect(message).not.toContain('hunter2');
  expect(server.requests.join()).not.toContain('refused');
});

test('a symlink inside the checkout is followed, and a loop is read once', async () => {
  const links = { 'app/a.yaml': { symlink: '../a.yaml' }, 'app/again': { symlink: '.' } };
  expect(await names(renderFiles({ ...files, ...links }, { path: 'app' }))).toEqual(['a']);
});

const outside = scratch();
writeFileSync(join(outside, 'private.yaml'), configMap('private'));
const climbing = '../'.repeat(20) + outside.slice(1);

test.each([
  { 'app/x.yaml': { symlink: join(outside, 'private.yaml') } },
  { 'app/x.yaml': { symlink: `${climbing}/private.yaml` } },
  { app: { symlink: climbing } },
  { 'app/up': { symlink: '../..' } },
  { 'app/x.yaml': { symlink: '../hop/private.yaml' }, hop: { symlink: climbing } },
  { 'app/x.yaml': { symlink: 'missing' } },
])('a symlink that leads outside or nowhere is refused: %#', async (links) => {
  expect(await failure(renderFiles(links, { path: 'app' }))).toMatch(/^symlink "app.*" is refused/);
});

test('a bad symlink or a submodule matters only where it is used', async () => {
  const { url } = await repository({
    'app/a.yaml': configMap('a'),
    'indirect/shared': { symlink: '../shared' },
    'shared/x.yaml': { symlink: `${climbing}/private.yaml` },
    'vendor/lib': { submodule: '1'.repeat(40) },
  });
  expect(await names(fromGit({ url, path: 'app' }))).toEqual(['a']);
  expect(await failure(fromGit({ url, path: 'indirect' }))).toMatch(/no such file.*indirect\/shared\/x.yaml/);
  expect(await failure(fromGit({ url, path: 'vendor' }))).toMatch(/^submodule "vendor\/lib" is refused/);
});
