import assert from 'node:assert/strict';
import type { Access } from '../support/access.js';
import type { Json } from '../support/admin.js';
import { viewer } from '../support/viewer.js';
import type { Installation } from './installation.js';
import { identity, type Version } from './manifests.js';
import { report } from './round-trip.js';

const named = (objects: Json[]) => objects.map((one) => `${identity(one)} ${one.action}`).sort();

/** With the role `view`, a read-only diff names the objects that the real one does, apart from Secrets. */
export async function readOnlyDiffAgrees({ plane, namespace, older, newer, moveTo }: Installation) {
  const account = await viewer(plane, namespace);
  async function diff(access: Access, { folder }: Version, ...flags: string[]) {
    const args = ['diff', 'release', '-n', namespace, '-R', '-f', folder, '-o', 'json', ...flags];
    const { json, code, stderr } = await access.inventory(args);
    assert.notEqual(code, 2, stderr);
    const changed = json.changes.filter(({ action }: Json) => action !== 'unchanged');
    return { code, changed: changed as Json[], skipped: (json.skipped ?? []) as Json[] };
  }

  for (const [from, to] of [
    [older, newer],
    [newer, older],
  ]) {
    await moveTo(from);
    const same = await diff(account, from, '--read-only');
    assert.deepEqual([same.code, same.changed], [0, []], 'It shows changes where there are none.');
    const secrets = ({ kind }: Json) => kind === 'Secret';
    assert.equal(same.skipped.filter(secrets).length, from.objects.filter(secrets).length);

    const real = await diff(plane, to);
    const asAdmin = await diff(plane, to, '--read-only');
    assert.deepEqual(named(asAdmin.changed), named(real.changed));
    const asViewer = await diff(account, to, '--read-only');
    const comparable = (change: Json) => !secrets(change) || change.action !== 'updated';
    assert.deepEqual(named(asViewer.changed), named(real.changed.filter(comparable)));
    report('read-only', `${asViewer.changed.length} of ${real.changed.length} changes, and no other`);
  }
}
