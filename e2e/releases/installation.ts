import assert from 'node:assert/strict';
import { join } from 'node:path';
import type { Admin, Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { startKubelet } from '../support/kubelet.js';
import { job, ledgerOf, namespaceObject } from '../support/objects.js';
import { succeed } from '../support/process.js';
import { startProxy, type Proxy } from '../support/proxy.js';
import { withControlPlane } from '../support/script.js';
import { identity, isHook, readVersion, type Version } from './manifests.js';

export type Installation = Awaited<ReturnType<typeof installationOf>>;

/** The UID of each of these objects that exists, by identity. */
async function liveUids(admin: Admin, objects: Json[]): Promise<Record<string, string>> {
  const live = await Promise.all(objects.map((object) => admin.get(object)));
  return Object.fromEntries(live.filter(Boolean).map((object) => [identity(object), object.metadata.uid]));
}

async function installationOf(folder: string, plane: Plane, proxy: Proxy) {
  const { admin } = plane;
  const namespace = await admin.namespace('release');
  const [older, newer] = ['old', 'new'].map((name) => readVersion(join(folder, name), namespace));
  const command = (verb: string, ...args: string[]) =>
    proxy.inventory([verb, 'release', '-n', namespace, '-o', 'json', '--timeout', '3m', ...args]);
  const apply = (version: Version) => command('apply', '-R', '-f', version.folder);
  const live = (objects = [...older.objects, ...newer.objects]) => liveUids(admin, objects);

  async function recorded(): Promise<Record<string, string>> {
    const { entries } = (await succeed(command('list', '--ledger-only'))).json;
    return Object.fromEntries(
      entries.filter(({ hook }: Json) => !hook).map((entry: Json) => [identity(entry), entry.uid]),
    );
  }

  /** Applies a version, and checks that the cluster and the ledger then hold it and nothing else. */
  async function moveTo(version: Version) {
    const before = await live();
    const { changes } = (await succeed(apply(version))).json;
    const hooks = changes.filter(({ hook }: Json) => hook).length;
    assert.equal(hooks > 0, version.hooks.length > 0, 'The hooks did not run.');

    const wanted = await live(version.objects);
    assert.equal(Object.keys(wanted).length, version.objects.length, 'Some objects were not created.');
    assert.deepEqual(await live(), wanted, 'Objects of the other version were left behind.');
    assert.deepEqual(await recorded(), wanted, 'The ledger differs from the cluster.');
    const recreated = Object.keys(wanted).filter((key) => before[key] && before[key] !== wanted[key]);
    assert.deepEqual(recreated, [], 'Surviving objects changed their UID.');

    const written = proxy.writes().length;
    await succeed(apply(version));
    const writes = proxy.writes().map(({ method, path }) => `${method} ${path}`);
    assert.deepEqual(writes.slice(written), [], 'A second apply wrote.');

    const pruned = Object.keys(before).filter((key) => !wanted[key]).length;
    return `${version.objects.length} objects, ${hooks} hooks, ${pruned} pruned; a second apply wrote nothing`;
  }

  async function remove() {
    const count = Object.keys(await live()).length;
    await succeed(command('delete'));
    assert.deepEqual(await live(), {}, 'Delete left objects behind.');
    assert.deepEqual(await live([...older.hooks, ...newer.hooks]), {}, 'Delete left hooks behind.');
    assert.equal(await admin.get(ledgerOf('release', namespace)), undefined, 'Delete left the ledger.');
    // Also whatever the command created that no manifest names.
    for (const { path } of proxy.seen(({ method, status }) => method === 'PATCH' && status === 201)) {
      assert.equal((await admin.request('GET', encodeURI(path))).status, 404, `Delete left ${path}.`);
    }
    await admin.delete(namespaceObject(namespace));
    return `${count} objects, none left`;
  }

  return { plane, namespace, admin, older, newer, apply, live, recorded, moveTo, remove };
}

/** Only these are played. A webhook's pod that looked ready would get requests, and a TTL would remove a member. */
async function isOfHook(admin: Admin, { metadata: { namespace, labels } }: Json) {
  const owner = labels?.['job-name'] && (await admin.get(job(labels['job-name'], namespace)));
  return Boolean(owner && isHook(owner));
}

/** Each check has a control plane of its own, so that what a failed one leaves cannot fail the next. */
export function withInstallation(folder: string, check: (installation: Installation) => Promise<void>) {
  return withControlPlane(async (plane) => {
    const proxy = await startProxy(plane);
    const kubelet = await startKubelet(plane, {
      script: async (pod) => ((await isOfHook(plane.admin, pod)) ? 'ok' : 'hang'),
    });
    try {
      await check(await installationOf(folder, plane, proxy));
    } finally {
      proxy.close();
      await kubelet.stop();
    }
  });
}
