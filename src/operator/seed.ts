import { createHmac, randomBytes } from 'node:crypto';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { collectionPath, refTo, SECRETS } from '../kube/resource.js';
import { valueAt } from '../manifest/object.js';
import type { Task } from './task.js';

const NAME = 'kube-inventory-seed';

/** A UID is no secret, so it is signed with a key that only the operator's namespace holds. */
export async function seedOf({ api, memory, id, subject }: Task): Promise<Buffer> {
  memory.seedKey ??= await readKey(api.client, id.namespace);
  return createHmac('sha256', memory.seedKey).update(subject.id.uid).digest();
}

async function readKey(client: Client, namespace: string): Promise<Buffer> {
  const secret = await client.reader.get(refTo(SECRETS, namespace, NAME), 'whole');
  const key = valueAt(secret, 'data', 'key');
  if (typeof key === 'string' && key !== '') return Buffer.from(key, 'base64');
  if (secret) throw new Error(`Secret ${namespace}/${NAME} has no "key"`);
  const data = { key: randomBytes(32).toString('base64') };
  const body = { apiVersion: 'v1', kind: 'Secret', metadata: { name: NAME }, immutable: true, data };
  await client
    .request({ method: 'POST', path: collectionPath(SECRETS, namespace), body })
    .catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  return readKey(client, namespace);
}
