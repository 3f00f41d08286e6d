import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Admin, Json } from '../support/admin.js';
import { namespaceObject } from '../support/objects.js';
import { root } from '../support/process.js';

export const FIXTURES = join(root, 'e2e/fixtures');

/** A ledger and its members, as the cluster held them after a release had run. */
export interface Recording {
  manifests?: Json[];
  owner?: Json;
  objects: Json[];
  ledger: Json;
}

/** The ledger of a namespace, and those of these objects that exist. */
export async function stored(admin: Admin, namespace: string, objects: Json[]) {
  const [ledger] = await admin.list('v1', 'ConfigMap', namespace, 'kube-inventory.dev/ledger');
  const live = await Promise.all(objects.map((object) => admin.get(object)));
  return { ledger, objects: live.filter(Boolean) };
}

export function saveRecording(file: string, recording: Recording) {
  // A lock names the machine that holds it.
  const text = `${JSON.stringify(recording, null, 1).replace(/(holder\\":\\")\S+/, '$1ci')}\n`;
  writeFileSync(file, file.endsWith('.gz') ? gzipSync(text) : text);
}

export function readRecording(file: string): Recording {
  const bytes = readFileSync(file);
  return JSON.parse((file.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString());
}

/** The releases that have a fixture of that name. */
export const releasesWith = (name: string) =>
  readdirSync(FIXTURES).filter((release) => existsSync(join(FIXTURES, release, name)));

/** Puts a recording back into a cluster. The server picks new UIDs, which replace the old ones everywhere. */
export async function restoreRecording(admin: Admin, file: string): Promise<Recording> {
  const recording = readRecording(file);
  const uids = new Map<string, string>();
  const withNewUids = (text: string) =>
    text.replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, (uid) => uids.get(uid) ?? uid);

  async function restore(recorded: Json) {
    const object = JSON.parse(withNewUids(JSON.stringify(recorded)));
    const { uid, managedFields } = object.metadata;
    Object.assign(object.metadata, { uid: undefined, resourceVersion: undefined });
    // A Job's selector was made from its UID, and the server makes another.
    if (object.kind === 'Job') {
      const { metadata } = object.spec.template;
      const own = Object.entries(metadata.labels).filter(([key]) => !/(controller-uid|job-name)$/.test(key));
      metadata.labels = Object.fromEntries(own);
      object.spec.selector = undefined;
    }
    // Its address may be taken in this cluster.
    if (object.kind === 'Service' && object.spec.clusterIP !== 'None')
      object.spec.clusterIP = object.spec.clusterIPs = undefined;
    const created = await admin.create(object);
    uids.set(uid, created.metadata.uid);
    // A create makes its sender the manager of every field.
    const restored = await admin.patch(created, { metadata: { managedFields } });
    if (recorded === recording.owner && object.status.inventory)
      await admin.patch(restored, { status: object.status }, 'status');
    if (object.metadata.deletionTimestamp) await admin.delete(restored);
    return restored;
  }

  const { ledger } = recording;
  for (const name of [ledger.metadata.namespace, recording.owner?.metadata.namespace].filter(Boolean))
    if (!(await admin.get(namespaceObject(name)))) await admin.create(namespaceObject(name));
  const owner = recording.owner && (await restore(recording.owner));
  const objects = await Promise.all(recording.objects.map(restore));
  // Stands for the time in which a killed run's lock would expire.
  if (ledger.data.lock) ledger.data.lock = JSON.stringify({ ...JSON.parse(ledger.data.lock), ttlMs: 250 });
  if (ledger.binaryData) {
    const entries = gunzipSync(Buffer.from(ledger.binaryData['entries.gz'], 'base64')).toString();
    ledger.binaryData['entries.gz'] = gzipSync(withNewUids(entries)).toString('base64');
  }
  return { ...recording, owner, objects, ledger: await restore(ledger) };
}
