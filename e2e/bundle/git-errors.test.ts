import { execFileSync } from 'node:child_process';
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { startGitServer } from '../support/git-server.js';
import { configMap, eventually, ownPlane, scratch, secret, toYaml } from '../support/index.js';
import { bundle, eventsAbout, inline, installOperator, ledgerFor } from '../support/operator.js';
import { reaches, readyOf, startOperator, tenant } from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const programs = scratch();
const install = (name) =>
  symlinkSync(execFileSync('which', [name], { encoding: 'utf8' }).trim(), join(programs, name));
for (const name of ['git', 'kustomize']) install(name);
const operator = await startOperator(await installOperator(plane), [], { env: { PATH: programs } });
afterAll(() => operator.kill());

const auth = { username: 'deploy', password: 'correct-horse-battery' };
const files = {
  'deploy/kustomization.yaml': 'resources: [app.yaml]',
  'deploy/app.yaml': toYaml([configMap('app')]),
};

async function gitServer(options) {
  const server = await startGitServer(options);
  onTestFinished(() => server.close());
  return server;
}

async function gitBundle() {
  const [ns, server] = [await tenant(plane), await gitServer({ auth })];
  const repository = await server.repository('app', { 'README.md': 'app' });
  await repository.commit(files, { branch: 'release' });
  await admin.create(secret('git', ns, { stringData: auth }));
  const git = { url: repository.url, ref: 'release', path: 'deploy', secretName: 'git' };
  const manifest = bundle('app', ns, { git }, { render: { kustomize: {} }, interval: '2s' });
  return { server, repository, manifest, member: configMap('app', ns) };
}

const errors = [
  ['no access', /uthentication failed/, ({ server }) => (server.auth = { ...auth, password: 'rotated' })],
  ['a wrong branch', /release/, ({ repository }) => repository.deleteBranch('release')],
  [
    'missing files',
    /does not exist/,
    ({ repository }) => repository.commit({ deploy: null }, { branch: 'release' }),
  ],
  [
    'a missing renderer',
    /kustomize is not installed/,
    () => (rmSync(join(programs, 'kustomize')), onTestFinished(() => install('kustomize'))),
  ],
];

describe.each(errors)('with %s', (_, cause, breakIt) => {
  test('a Bundle that was never applied says why, and can be deleted', async () => {
    const setup = await gitBundle();
    await breakIt(setup);
    const failed = await reaches(admin, await admin.create(setup.manifest), 'RenderFailed', cause);
    const events = await eventually(async () => {
      const found = await eventsAbout(admin, failed);
      return found.length > 0 && found;
    });
    expect(events).toMatchObject([{ type: 'Warning', reason: 'RenderFailed' }]);
    expect(JSON.stringify([failed, events, operator.output])).not.toContain(auth.password);
    await admin.delete(failed);
    await admin.gone(failed);
  });

  test('an applied Bundle keeps its members, and deleting it deletes them with no git', async () => {
    const setup = await gitBundle();
    const applied = await reaches(admin, await admin.create(setup.manifest), 'Applied');
    const uid = await admin.uid(setup.member);
    await breakIt(setup);
    await reaches(admin, applied, 'RenderFailed', cause);
    expect([await admin.uid(setup.member), uid]).toEqual([uid, expect.any(String)]);
    setup.server.hang = true;
    await admin.delete(applied);
    await admin.gone(applied);
    expect([await admin.get(setup.member), await admin.get(ledgerFor(applied))]).toEqual([
      undefined,
      undefined,
    ]);
  });
});

test('a Bundle recovers by itself once its source does', async () => {
  const { server, manifest } = await gitBundle();
  server.auth = { ...auth, password: 'rotated' };
  await reaches(admin, await admin.create(manifest), 'RenderFailed');
  server.auth = auth;
  await reaches(admin, manifest, 'Applied');
});

test('drift is repaired with no fetch', async () => {
  const { server, manifest, member } = await gitBundle();
  await reaches(
    admin,
    await admin.create({ ...manifest, spec: { ...manifest.spec, interval: '1h' } }),
    'Applied',
  );
  server.hang = true;
  await admin.delete(member);
  await eventually(async () => (await admin.get(member)) !== undefined);
  expect(server.hanging()).toBe(0);
});

test('while twenty Bundles hang on git, another becomes Ready and each of them can be deleted', async () => {
  const [stuck, elsewhere, server] = [
    await tenant(plane),
    await tenant(plane),
    await gitServer({ hang: true }),
  ];
  const git = { url: `${server.url}/app.git` };
  const hanging = await Promise.all(
    Array.from({ length: 20 }, (_, index) => admin.create(bundle(`hang-${index}`, stuck, { git }))),
  );
  await reaches(admin, await admin.create(bundle('healthy', elsewhere, inline(configMap('app')))), 'Applied');
  await eventually(() => server.hanging() === 20);
  await admin.delete(hanging[0]);
  await admin.gone(hanging[0]);
  await eventually(() => server.hanging() === 19);
  // No first fetch has timed out, so none of this waited for one.
  expect(server.requests).toHaveLength(20);
  await eventually(async () => readyOf(await admin.get(hanging[1]))?.reason === 'Progressing');

  for (const one of hanging.slice(1)) await admin.delete(one);
  await eventually(async () => (await admin.list(hanging[0].apiVersion, 'Bundle', stuck)).length === 0);
  await eventually(() => server.hanging() === 0);
});

test('URLs, refs, paths and symlinks that leave the checkout or pass git an option are refused', async () => {
  const [ns, server] = [await tenant(plane), await gitServer({})];
  const outside = scratch({ 'private.yaml': toYaml([configMap('private')]) });
  const { url } = await server.repository('app', files);
  const linked = await server.repository('linked', {
    'app.yaml': { symlink: join(outside, 'private.yaml') },
  });
  const sources = [
    { url: outside },
    { url: `file://${outside}` },
    { url: 'ext::true' },
    { url: '--upload-pack=true' },
    { url, ref: '--upload-pack=true' },
    { url, path: `../../../../../..${outside}` },
    { url, path: outside },
    { url: linked.url },
  ];
  for (const [index, git] of sources.entries()) {
    await reaches(admin, await admin.create(bundle(`bad-${index}`, ns, { git })), 'RenderFailed', /refused/);
  }
  expect(await admin.get(configMap('private', ns))).toBeUndefined();
});
