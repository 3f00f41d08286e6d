import { createHmac, randomBytes } from 'node:crypto';
import type { Client } from '../../../kube/client.js';
import { refTo, SECRETS } from '../../../kube/resource.js';
import { createIfAbsent } from '../../../kube/write.js';
import { valueAt } from '../../../manifest/object.js';

const NAME = 'kube-inventory-seed';

/** A UID is no secret, so a seed is the UID signed with a key that only the operator's namespace holds. */
export class Seeds {
  private key: Buffer | undefined;

  constructor(private readonly namespace: string) {}

  async of(client: Client, uid: string): Promise<Buffer> {
    this.key ??= await this.readKey(client);
    return createHmac('sha256', this.key).update(uid).digest();
  }

  private async readKey(client: Client): Promise<Buffer> {
    const ref = refTo(SECRETS, this.namespace, NAME);
    const secret = await client.reader.get(ref, 'whole');
    const key = valueAt(secret, 'data', 'key');
    if (typeof key === 'string' && key !== '') return Buffer.from(key, 'base64');
    if (secret) throw new Error(`Secret ${this.namespace}/${NAME} has no "key"`);
    const data = { key: randomBytes(32).toString('base64') };
    const body = { apiVersion: 'v1', kind: 'Secret', metadata: { name: NAME }, immutable: true, data };
    await createIfAbsent(client, ref, body);
    return this.readKey(client);
  }
}
