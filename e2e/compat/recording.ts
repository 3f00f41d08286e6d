import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Admin, Json } from '../support/admin.js';
import { namespaceObject } from '../support/objects.js';

/** A ledger and its members, as the cluster held them after a release had run. */
export interface Recording {
  manifests?: Json[];
  owner?: Json;
  objects: Json[];
  ledger: Json;
}

export function saveRecording(file: string, recording: Recording) {
  // A lock names the machine that holds it.
  const text = `${JSON.stringify(recording, null, 1).replace(/(holder\\":\\")\S+/, '$1ci')}\n`;
  writeFileSync(file, file.endsWith('.gz') ? gzipSync(text) : text);
}

/** Puts a recording back into a cluster. The server picks new UIDs, which replace the old ones everywhere. */
export async function restoreRecording(admin: Admin, file: string): Promise<Recording> {
  const bytes = readFileSync(file);
  const recording: Recording = JSON.parse((file.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString());
  const uids = new Map<string, string>();
  const withNewUids = (text: string) =>
    text.replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, (uid) => uids.get(uid) ?? uid);

  async function restore(recorded: Json) {
    const object = JSON.parse(withNewUids(JSON.stringify(recorded)));
    const { uid, managedFields } = object.metadata;
    Object.assign(object.metadata, { uid: undefined, resourceVersion: undefined });
    // A Job's selector was made from its UID, and the server makes another.
    if (object.kind === 'Job') object.spec.selector = object.spec.template.metadata = undefined;
    const created = await admin.create(object);
    uids.set(uid, created.metadata.uid);
    // A create makes its sender the manager of every field.
    return admin.patch(created, { metadata: { managedFields } });
  }

  const { ledger } = recording;
  const home = namespaceObject(ledger.metadata.namespace);
  if (!(await admin.get(home))) await admin.create(home);
  const owner = recording.owner && (await restore(recording.owner));
  const objects = await Promise.all(recording.objects.map(restore));
  if (ledger.binaryData) {
    const entries = gunzipSync(Buffer.from(ledger.binaryData['entries.gz'], 'base64')).toString();
    ledger.binaryData['entries.gz'] = gzipSync(withNewUids(entries)).toString('base64');
  }
  return { ...recording, owner, objects, ledger: await restore(ledger) };
}
