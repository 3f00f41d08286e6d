import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { chartFiles, startChartServer } from '../support/chart-server.js';
import { eventually } from '../support/eventually.js';
import { helmProgram } from '../support/tools.js';
import {
  configMap,
  failure,
  gitFixture,
  names,
  newOperator,
  render,
  rendering,
} from '../../test/bundle/render-support.js';

const login = { username: 'deploy', password: 'hunter2' };
const [server, open] = await Promise.all([startChartServer({ login, tokens: true }), startChartServer()]);
afterAll(() => Promise.all([server.close(), open.close()]));
const { renderFiles } = await gitFixture();
const { secret } = server;
const path = process.env.PATH;
const programs = { 3: helmProgram(3), 4: helmProgram(4) };
beforeEach(() => {
  server.state = 'up';
  vi.unstubAllEnvs();
});

const chart = (name: string, version: string, member: string, files = {}) =>
  chartFiles(name, version, { 'templates/a.yaml': configMap(member), ...files });
const from = (repository: string, name: string, version?: string, secretName: string | null = 'login') => ({
  source: { chart: { repository, name, version, secretName } },
});
await server.publish(chart('app', '1.0.0+build.1', 'app', { 'prod.yaml': 'a: b' }));
await open.publish(chart('db', '1.0.0', 'db-old'));
await open.publish(chart('db', '1.1.0', 'db-new'));

describe.each([
  [3, 'https'],
  [3, 'oci'],
  [4, 'https'],
  [4, 'oci'],
] as const)('Helm %i, %s', (major, kind) => {
  const repository = server.repositories[kind];
  beforeEach(() => void vi.stubEnv('PATH', dirname(programs[major]) + delimiter + path));

  test('a version is downloaded once, and again for a new version in range or a moved tag', async () => {
    const name = `web${major}-${kind}`;
    const operator = newOperator();
    const before = server.downloads();
    const all = async () => {
      const one = (uid: string) => rendering(from(repository, name, '1.x'), { operator, uid, secret });
      const [first, ...others] = (await Promise.all([...'abc'].map(one))).map(({ revision, objects }) => [
        revision,
        objects[0].metadata.name,
      ]);
      expect(others).toEqual([first, first]);
      return [...first, server.downloads() - before];
    };
    const first = await server.publish(chart(name, '1.0.0', 'first'));
    expect(await all()).toEqual([`1.0.0@${first[kind]}`, 'first', 1]);
    await server.publish(chart(name, '2.0.0', 'out-of-range'));
    expect(await all()).toEqual([`1.0.0@${first[kind]}`, 'first', 1]);
    const next = await server.publish(chart(name, '1.1.0', 'next'));
    expect(await all()).toEqual([`1.1.0@${next[kind]}`, 'next', 2]);
    const moved = await server.publish(chart(name, '1.1.0', 'moved'));
    expect(await all()).toEqual([`1.1.0@${moved[kind]}`, 'moved', 3]);
  });

  test('a chart that one login has downloaded is not served to another, or to none', async () => {
    const operator = newOperator();
    const spec = { ...from(repository, 'app'), render: { helm: { valuesFiles: ['prod.yaml'] } } };
    expect((await rendering(spec, { operator, secret })).revision).toMatch(/^1\.0\.0\+build\.1@sha256:/);
    const messages = await Promise.all(
      [{ ...secret, password: 'not-it' }, { 'ca.crt': secret['ca.crt'] }, login].map((other) =>
        failure(render(spec, { operator, secret: other })),
      ),
    );
    expect(messages).toEqual([/401/, /401/, /certificate/].map((cause) => expect.stringMatching(cause)));
    expect(messages.join()).not.toMatch(/not-it|hunter2/);
  });

  test('an outage and a missing version are named, in the same words each time', async () => {
    const twice = async (spec: object) => {
      const [first, second] = await Promise.all([1, 2].map(() => failure(render(spec, { secret }))));
      expect(second).toBe(first);
      return first;
    };
    expect(await twice(from(repository, 'app', '9.x'))).toMatch(/9\.x/);
    expect(await twice(from(repository, 'absent', '1.0.0'))).toMatch(/absent/);
    server.state = 'down';
    expect(await twice(from(repository, 'app'))).toContain(server.host);
  });

  test("a dependency that is not in charts/ is downloaded at its locked version, without the source's login", async () => {
    const dependencies = (version: string) =>
      `dependencies: [{name: db, version: "${version}", repository: "${open.repositories[kind]}"}]`;
    const files = chart('web', '1.0.0', 'web');
    files['Chart.yaml'] += dependencies('1.x');
    const given = { renderer: { helm: {} }, secretName: 'git', secret: { ...login, ...open.secret } };
    expect(await names(renderFiles(files, given))).toEqual(['db-new', 'web']);
    expect(await names(renderFiles({ ...files, 'Chart.lock': dependencies('1.0.0') }, given))).toEqual([
      'db-old',
      'web',
    ]);
    expect(open.requests.filter(({ authorization }) => authorization)).toEqual([]);
  });
});

test.each([3, 4] as const)('Helm %i sends no login to another host that the index names', async (major) => {
  vi.stubEnv('PATH', dirname(programs[major]) + delimiter + path);
  const index = join(server.folder, 'index.yaml');
  const original = readFileSync(index);
  onTestFinished(() => writeFileSync(index, original));
  const listing = (url: string) =>
    writeFileSync(index, `apiVersion: v1\nentries: {db: [{name: db, version: 1.0.0, urls: ["${url}"]}]}`);
  const given = { secret: { ...login, 'ca.crt': secret['ca.crt'] + open.secret['ca.crt'] } };
  const spec = from(server.repositories.https, 'db');

  for (const url of [`${open.repositories.https}/db-1.0.0.tgz`, `${open.repositories.oci}/db:1.0.0`]) {
    listing(url);
    expect(await names(render(spec, given))).toEqual(['db-old']);
  }
  expect(open.requests.filter(({ authorization }) => authorization)).toEqual([]);
  listing(`file://${open.folder}/db-1.0.0.tgz`);
  expect(await failure(render(spec, given))).toMatch(/helm pull failed/);
});

test.each([
  [open.folder, 'db', /must be an https, http or oci URL/],
  [`file://${open.folder}`, 'db', /must be an https, http or oci URL/],
  ['--help', 'db', /must be an https, http or oci URL/],
  [`https://user:hunter2@${open.host}/charts`, 'db', /^[^2]*credentials belong in the Secret/],
  [open.repositories.oci, '../db', /not the name of a chart/],
  [open.repositories.https, '--help', /not the name of a chart/],
])('a source that is no address of a chart is refused: %#', async (repository, name, message) => {
  expect(await failure(render(from(repository, name, undefined, null)))).toMatch(message);
});

test('a dependency may be a folder of the source, and no other local path', async () => {
  const depending = (repository: string) => {
    const files = {
      'web/Chart.yaml': `apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.0, repository: "${repository}"}]`,
      'db/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0',
      'db/templates/a.yaml': configMap('db'),
    };
    return renderFiles(files, { path: 'web', renderer: { helm: {} } });
  };
  expect(await names(depending('file://../db'))).toEqual(['db']);
  for (const outside of [`file://${open.folder}`, 'file://../..'])
    expect(await failure(depending(outside))).toMatch(/not a folder in the source/);
  expect(await failure(depending('@stable'))).toMatch(/dependency "db": .* must be an https/);
});

test.each(['https', 'oci'] as const)('a chart from %s is held to the size limits', async (kind) => {
  await open.publish(chart('large', '1.0.0', 'a', { padding: 'x'.repeat(200_000) }));
  const spec = from(open.repositories[kind], 'large');
  const within = (limits: object) => failure(render(spec, { secret: open.secret, limits }));
  expect(await within({ checkoutBytes: 100 })).toMatch(/downloaded more than/);
  expect(await within({ checkoutBytes: 100_000 })).toMatch(/larger than/);
  expect(await within({ checkoutFiles: 2 })).toMatch(/more than 2 files/);
});

test.each(['https', 'oci'] as const)(
  'a server that never answers over %s holds up no other source, and is given up when asked',
  async (kind) => {
    const [operator, controller] = [newOperator(), new AbortController()];
    server.state = 'hanging';
    const before = server.requests.length;
    const stuck = failure(
      render(from(server.repositories[kind], 'app'), { operator, secret, signal: controller.signal }),
    );
    await eventually(() => server.requests.length > before);
    expect(
      await names(
        render(from(open.repositories[kind], 'db'), { operator, uid: 'other', secret: open.secret }),
      ),
    ).toEqual(['db-new']);
    controller.abort(new Error('deleted'));
    expect(await stuck).toBe('deleted');
  },
);

test(
  'an index of 30 MB is read within the limits, and holds up no other Bundle',
  { timeout: 240_000 },
  async () => {
    const index = join(server.folder, 'index.yaml');
    const original = readFileSync(index, 'utf8');
    onTestFinished(() => writeFileSync(index, original));
    const entry = (version: number) =>
      `  - name: filler\n    version: 1.0.${version}\n    description: ${'A chart. '.repeat(60)}\n    digest: ${'f'.repeat(64)}\n` +
      `    urls: [filler-1.0.${version}.tgz]\n    keywords: [a, b, c]\n    annotations: {category: ${'x'.repeat(200)}}\n` +
      `    maintainers: [{name: a, url: b}]\n    dependencies: [{name: common, version: 2.x, repository: c}]\n`;
    const filler = Array.from({ length: 30_000 }, (_, version) => entry(version)).join('');
    expect(filler.length).toBeGreaterThan(30e6);
    writeFileSync(index, original.replace('entries:\n', `entries:\n  filler:\n${filler}`));

    const operator = newOperator();
    const large = names(render(from(server.repositories.https, 'app'), { operator, secret }));
    const other = names(render({ source: { inline: configMap('other') } }, { operator, uid: 'other' }));
    expect([await Promise.race([large, other]), await large]).toEqual([['other'], ['app']]);
  },
);
