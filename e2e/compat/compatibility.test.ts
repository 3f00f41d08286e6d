// What earlier releases stored, and the programs written for them. compat/record.ts records a release's
// fixtures. Add a folder for each release, and never change one.
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import { FIXTURES, readRecording, releasesWith, restoreRecording } from './recording.js';
import {
  configMap,
  eventually,
  ledgerOf,
  manifestFile,
  ownPlane,
  root,
  run,
  scratch,
  succeed,
  testProxy,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { testProgram } from '../support/operator-library.js';
import { reaches } from '../support/operator.js';

// The recordings name their namespaces, and the example operator watches every Namespace.
const plane = await ownPlane();
const { admin } = plane;

async function commandIn(namespace: string) {
  const proxy = await testProxy(plane);
  const web = async (verb: string, manifests?: Json[]) => {
    const input = manifests ? ['-f', manifestFile(manifests)] : [];
    return (await succeed(proxy.inventory([verb, 'web', '-n', namespace, '-o', 'json', ...input]))).json;
  };
  return { proxy, web };
}

const byName = (items: Json[], field: string) =>
  Object.fromEntries(items.map((item) => [item.name, item[field]]));
const uidsOf = (objects: Json[]) => objects.map((object) => (object.metadata ?? object).uid).sort();
const existing = async (objects: Json[]) =>
  (await Promise.all(objects.map((one) => admin.get(one)))).filter(Boolean);

/** A folder that is today's package, built, so that a program in it imports the package by name. */
async function builtPackage() {
  const folder = scratch();
  cpSync(join(root, 'package.json'), join(folder, 'package.json'));
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  const flags = ['--noCheck', '--declaration', 'false', '--outDir', join(folder, 'dist')];
  await succeed(run(join(root, 'node_modules/.bin/tsc'), flags, { cwd: root }));
  return folder;
}

let built: Promise<string> | undefined;

describe.each(readdirSync(FIXTURES))('what %s stored', (release) => {
  const restore = (name: string) => restoreRecording(admin, join(FIXTURES, release, name));

  test.each([
    ['plain.json', 'data'],
    ['gzipped.json.gz', 'binaryData'],
  ])('%s is listed, applied again without a write, and deleted', async (name, part) => {
    const { ledger, objects, manifests } = await restore(name);
    expect(Object.keys(ledger[part]).join()).toContain('entries');
    const { proxy, web } = await commandIn(ledger.metadata.namespace);

    const { entries } = await web('list');
    expect(uidsOf(entries)).toEqual(uidsOf(objects));
    expect(new Set(entries.map(({ state }) => state))).toEqual(new Set(['present']));
    const { changes } = await web('apply', manifests);
    expect(changes.map(({ action }) => action)).toEqual(objects.map(() => 'unchanged'));
    expect(proxy.writes()).toEqual([]);

    await web('delete');
    expect(await existing([...objects, ledger])).toEqual([]);
  });

  test('a run that was killed halfway is finished by the next', async () => {
    const { ledger, objects, manifests } = await restore('half-done.json');
    const { proxy, web } = await commandIn(ledger.metadata.namespace);
    const listing = await web('list');
    expect(listing.lock).toBeDefined();
    expect(Object.keys(byName(listing.entries, 'state'))).toEqual(['dropped', 'kept', 'new-1', 'new-2']);

    const { changes } = await web('apply', manifests);
    expect(byName(changes, 'action')).toMatchObject({
      kept: 'unchanged',
      'new-2': 'created',
      dropped: 'deleted',
    });
    expect(await existing(objects)).toHaveLength(2);
    expect(uidsOf(objects)).toEqual(expect.arrayContaining(uidsOf(await existing(objects))));
    proxy.reset();
    await web('apply', manifests);
    expect(proxy.writes()).toEqual([]);
    await web('delete');
    expect(await existing([...manifests!, ledger])).toEqual([]);
  });

  test('a run that was killed halfway is deleted, with the object whose UID it never learnt', async () => {
    const { ledger, objects } = await restore('half-done.json');
    expect(ledger.data.entries).not.toContain(
      objects.find(({ metadata }) => metadata.name === 'new-1').metadata.uid,
    );
    await (await commandIn(ledger.metadata.namespace)).web('delete');
    expect(await existing([...objects, ledger])).toEqual([]);
  });

  test("its example operator, on today's library, carries on with its ledger", async () => {
    const [{ owner, ledger, objects }, cwd] = await Promise.all([
      restore('operator.json'),
      (built ??= builtPackage()),
    ]);
    cpSync(join(FIXTURES, release, 'operator.js'), join(cwd, 'operator.js'));
    const proxy = await testProxy(plane);
    const { json } = await succeed(plane.inventory(['list', '--owner', 'namespace/shop', '-o', 'json']));
    expect(uidsOf(json.entries)).toEqual(uidsOf(objects));

    const operator = proxy.run(process.execPath, ['--no-deprecation', 'operator.js', 'ledgers'], { cwd });
    onTestFinished(async () => void (await operator.kill()));
    await eventually(() => operator.output.stdout.includes('shop Applied'));
    const written = proxy.writes().map(({ path }) => path);
    expect(written.filter((path) => /configmaps|resourcequotas|clusterroles/.test(path))).toEqual([]);

    const role = objects.find(({ kind }) => kind === 'ClusterRole');
    await admin.patch(owner, { metadata: { labels: { team: 'blue' } } });
    await eventually(async () => (await admin.get(role)).metadata.labels.team === 'blue');
    await admin.delete(owner);
    await admin.gone(owner);
    expect(await existing([...objects, ledger])).toEqual([]);
    expect(await operator.kill('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  });
});

describe.each(releasesWith('webapp'))("the notes of %s's operators", (release) => {
  const fileOf = (name: string) => join(FIXTURES, release, `webapp-${name}.json.gz`);
  beforeAll(async () => {
    const crd = load(readFileSync(join(FIXTURES, release, 'webapp/crd.yaml'), 'utf8'));
    if (!(await admin.get(crd))) await admin.create(crd);
  });

  async function restoreWebApp(name: string) {
    const { owner, ledger, objects } = await restoreRecording(admin, fileOf(name));
    const members = objects.filter(({ metadata }) => metadata.name !== 'kube-inventory-seed');
    return { owner, ledger, members };
  }

  /** Runs that release's example on today's library. */
  async function runExample(file: string, ledger: Json) {
    const backups: string[] = [];
    const server = createServer((request, response) => (backups.push(request.url!), response.end()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const proxy = await testProxy(plane);
    const args = [ledger.metadata.namespace, `http://127.0.0.1:${server.address().port}`];
    await testProgram(proxy, `import './e2e/fixtures/${release}/webapp/${file}';`, args);
    return { proxy, backups };
  }

  test('its webapp example keeps its password, migrates only for a new image, and backs up', async () => {
    const { owner, ledger, members } = await restoreWebApp('applied');
    const kubelet = await startKubelet(plane, { namespace: owner.metadata.namespace });
    onTestFinished(kubelet.stop);
    // The password was derived from the owner's UID, which a restore cannot keep. This note stands in for it.
    const seedUid = readRecording(fileOf('applied')).owner.metadata.uid;
    await admin.patch(ledger, {
      data: { owner: JSON.stringify({ ...JSON.parse(ledger.data.owner), seedUid }) },
    });
    await admin.patch(owner, { status: { conditions: null } }, 'status');

    const { backups } = await runExample('operator.ts', ledger);
    const essence = ({ metadata, data, spec }: Json) => [metadata.uid, data, spec];
    expect((await existing(members)).map(essence)).toEqual(members.map(essence));

    await admin.patch(owner, { spec: { image: 'app:2' } });
    await reaches(admin, owner, 'Applied');
    expect(kubelet.order().filter((name) => name === 'shop-migrate')).toHaveLength(2);
    await admin.delete(owner);
    await admin.gone(owner);
    expect([backups.length, await existing([...members, ledger])]).toEqual([1, []]);
  });

  test('a deletion that had made its backup goes on without another', async () => {
    const { owner, ledger, members } = await restoreWebApp('finalized');
    const { backups } = await runExample('informer.ts', ledger);
    await admin.gone(owner);
    expect([backups, await existing([...members, ledger])]).toEqual([[], []]);
  });

  test('a deletion with --cascade=orphan goes on, and leaves the members', async () => {
    const { owner, ledger, members } = await restoreWebApp('orphaning');
    await runExample('operator.ts', ledger);
    await admin.gone(owner);
    expect(uidsOf(await existing([...members, ledger]))).toEqual(uidsOf(members));
  });

  test('adoptLegacy does not run again, and retain holds when the settings cannot be read', async () => {
    const { owner, ledger, members } = await restoreWebApp('retained');
    const labelled = { metadata: { labels: { app: 'shop' } } };
    const stranger = await admin.create(configMap('stranger', owner.metadata.namespace, labelled));
    const step = (settings: () => object) =>
      createReconciler(connect(plane.kubeConfig), {
        ledgerNamespace: ledger.metadata.namespace,
        settings,
        render: () => [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'kept' } }],
      })(owner);

    const adoptLegacy = { kinds: ['ConfigMap'], selector: 'app=shop' };
    const { changes } = await step(() => ({ retain: true, adoptLegacy }));
    expect(byName(changes, 'action')).toEqual({ kept: 'unchanged' });

    await admin.patch(owner, { metadata: { annotations: { 'kube-inventory.dev/skip-hooks': 'true' } } });
    await admin.delete(owner);
    await step(() => JSON.parse('not JSON'));
    expect(uidsOf(await existing([owner, ledger, stranger, ...members]))).toEqual(
      uidsOf([stranger, ...members]),
    );
  });
});

test("a later release's keys and entry fields survive today's writes", async () => {
  const namespace = await admin.namespace();
  const { web } = await commandIn(namespace);
  const ledger = ledgerOf('web', namespace);
  const entries = async () =>
    (await admin.get(ledger)).data.entries
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  await web(
    'apply',
    ['changed', 'dropped', 'same'].map((name) => configMap(name)),
  );
  const later = { data: { future: '{"a":1}' }, binaryData: { 'future.gz': 'AAEC' } };
  const lines = (await entries()).map((entry) => `${JSON.stringify({ ...entry, future: [entry.name] })}\n`);
  await admin.patch(ledger, { ...later, data: { ...later.data, entries: lines.join('') } });

  await web('apply', [
    configMap('added'),
    configMap('changed', '', { data: { key: 'new' } }),
    configMap('same'),
  ]);
  expect(await admin.get(ledger)).toMatchObject(later);
  expect(byName(await entries(), 'future')).toStrictEqual({
    added: undefined,
    changed: ['changed'],
    same: ['same'],
  });
});
