// Rollouts and deletes that an earlier release was killed in, while it waited.
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inventoryVia, noFinalizer } from '../safety/site.js';
import { admin, configMap, eventually, namespaceObject, plane, startProxy } from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { FIXTURES, readRecording, releasesWith, restoreRecording } from './recording.js';

const DELETE_HOOKS = ['backup', 'drain', 'sweep'];

async function restored(file: string, finished: typeof onTestFinished) {
  const ns = readRecording(file).ledger.metadata.namespace;
  // A recording names its namespace, which another release's may have used.
  if (await admin.get(namespaceObject(ns))) await admin.delete(namespaceObject(ns));
  await admin.gone(namespaceObject(ns));
  const [kubelet, proxy] = [await startKubelet(plane, { namespace: ns }), await startProxy(plane)];
  finished(() => (proxy.close(), kubelet.stop()));
  const { manifests } = await restoreRecording(admin, file);
  const jobs = () => admin.list('batch/v1', 'Job', ns);
  // A restored Job runs anew. The one that was waited for has ended since, with no run watching.
  await eventually(async () => (await jobs()).every(({ status }) => status.completionTime));

  /** The hooks that have been written since the last call. */
  function hooksRun() {
    const written = proxy
      .writes()
      .filter(({ method, path }) => method !== 'DELETE' && /\/jobs|\/sql$/.test(path));
    proxy.reset();
    return written.map(({ body }) => JSON.parse(body).metadata.name);
  }
  async function left() {
    const others = await Promise.all(['ConfigMap', 'Secret'].map((kind) => admin.list('v1', kind, ns)));
    const names = [...others.flat(), ...(await jobs())].map(({ metadata }) => metadata.name);
    return names.filter((name) => name !== 'kube-root-ca.crt');
  }
  return { ns, web: inventoryVia(proxy, ns), proxy, manifests: manifests!, hooksRun, left };
}

describe.each(releasesWith('upgrade-finished.json.gz'))('what %s left', (release) => {
  const fileOf = (name: string) => join(FIXTURES, release, `${name}.json.gz`);

  test.concurrent.for([
    ['install-at-post-hook', '1', []],
    ['upgrade-at-pre-hook', '2', ['notify', 'smoke']],
    ['upgrade-at-post-hook', '2', ['smoke']],
    ['upgrade-finished', '2', []],
  ] as const)('%s: an apply runs only the hooks that are left', async ([name, version, due], context) => {
    const { ns, web, proxy, manifests, hooksRun, left } = await restored(
      fileOf(name),
      context.onTestFinished,
    );
    await web.apply(manifests);
    if (name === 'upgrade-finished') expect(proxy.writes()).toEqual([]);
    expect(hooksRun()).toEqual(due);
    expect((await admin.get(configMap('settings', ns))).data.key).toBe(version);
    expect((await left()).filter((one) => one.startsWith('only-'))).toEqual([`only-${version}`]);

    await web.apply(manifests);
    expect(proxy.writes()).toEqual([]);
    await web.delete();
    expect([hooksRun(), await left()]).toEqual([DELETE_HOOKS, []]);
  });

  test.concurrent.for([
    ['delete-at-pre-hook', ['sweep']],
    ['delete-at-finalizer', ['sweep']],
    ['delete-at-post-hook', []],
  ] as const)('%s: a delete runs only the hooks that are left', async ([name, due], context) => {
    const { ns, web, hooksRun, left } = await restored(fileOf(name), context.onTestFinished);
    const onEvent = (event) =>
      event.type === 'waiting' &&
      event.object?.name === 'only-1' &&
      admin.patch(configMap('only-1', ns), noFinalizer);
    await web.delete({ onEvent });
    expect([hooksRun(), await left()]).toEqual([due, []]);
  });

  test('delete-at-post-hook: an apply is an install, since no member is left', async () => {
    const { web, manifests, hooksRun } = await restored(fileOf('delete-at-post-hook'), onTestFinished);
    await web.apply(manifests);
    expect(hooksRun()).toEqual(['create-db', 'welcome']);
  });
});
