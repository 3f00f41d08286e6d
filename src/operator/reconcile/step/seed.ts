import { createHash, createHmac, randomBytes } from 'node:crypto';
import type { Client } from '../../../kube/client.js';
import { refTo, SECRETS } from '../../../kube/resource.js';
import { createIfAbsent } from '../../../kube/write.js';
import { scanLedgers } from '../../../ledger/store.js';
import { InputError } from '../../../manifest/errors.js';
import { textAt } from '../../../manifest/object.js';
import type { Context } from '../api/options.js';

const NAME = 'kube-inventory-seed';

/** The `seedKey` of a rebuilt ledger with Secrets. They may hold values from any key that exists, but from no new one. */
export const UNKNOWN_KEY = 'unknown';

/** What an owner's seed is made from. */
export interface SeedOrigin {
  /** The owner's, or that of a vanished owner whose members it took. */
  seedUid: string;
  /** The id of the key that its members' values were derived with, if any were. */
  seedKey?: string;
}

/** What the author's functions learn from an owner's ledger, or from the one that it is about to take over. */
export interface Provenance extends SeedOrigin {
  inventory: Context['inventory'];
}

interface Key {
  bytes: Buffer;
  /** It is stored in ledgers. A hash of 32 random bytes gives nothing away. */
  id: string;
  /** The ids of the keys that an administrator has given up for this one. */
  replaces: string[];
}

/** A UID is no secret, so a seed is the UID signed with a key that only the operator's namespace holds. */
export class Seeds {
  private key: Key | undefined;
  /** This process found no key, and made one. */
  madeKey: boolean = false;

  constructor(private readonly namespace: string) {}

  /** Refuses to derive another seed than before, since that would change the owner's passwords. */
  async of(client: Client, { seedUid, seedKey }: SeedOrigin): Promise<{ seed: Buffer; seedKey: string }> {
    const fits = (key: Key): boolean => [undefined, UNKNOWN_KEY, key.id, ...key.replaces].includes(seedKey);
    const key = this.key && fits(this.key) ? this.key : await this.readKey(client, seedKey);
    if (!fits(key))
      throw this.refusal('has another key than this owner was given its values with', [seedKey ?? '']);
    this.key = key;
    return { seed: createHmac('sha256', key.bytes).update(seedUid).digest(), seedKey: key.id };
  }

  private async readKey(steps: Client, expected: string | undefined): Promise<Key> {
    // A key may have to be made, which the cache has no say in.
    const client = steps.with({ wrapReader: undefined });
    const ref = refTo(SECRETS, this.namespace, NAME);
    let secret = await client.reader.get(ref, 'whole');
    if (!secret) {
      const inUse = await this.keysInUse(client, expected);
      const data = { key: randomBytes(32).toString('base64') };
      const body = { apiVersion: 'v1', kind: 'Secret', metadata: { name: NAME }, immutable: true, data };
      if (inUse.length === 0) await createIfAbsent(client, ref, body);
      // Read again in any case: another step may have made the key, and used it, since the first read.
      secret = await client.reader.get(ref, 'whole');
      if (!secret) throw this.refusal('is gone, and generated values were derived from its key', inUse);
      this.madeKey ||= textAt(secret, 'data', 'key') === data.key;
    }
    const field = (name: string): Buffer => Buffer.from(textAt(secret, 'data', name) ?? '', 'base64');
    const bytes = field('key');
    if (bytes.length === 0) throw new Error(`Secret ${this.namespace}/${NAME} has no "key"`);
    const id = createHash('sha256').update(bytes).digest('hex').slice(0, 12);
    return { bytes, id, replaces: field('replaces').toString().trim().split(',') };
  }

  private async keysInUse(client: Client, expected: string | undefined): Promise<string[]> {
    const ids = new Set<string | undefined>();
    await scanLedgers(client, this.namespace, ({ ledger }) => ids.add(textAt(ledger, 'owner', 'seedKey')));
    // That owner may never call `seed`.
    ids.delete(UNKNOWN_KEY);
    return [...ids.add(expected)].filter((id) => id !== undefined);
  }

  private refusal(fault: string, ids: readonly string[]): InputError {
    const literals = `--from-literal=key=$(openssl rand -hex 32) --from-literal=replaces=${ids.join()}`;
    return new InputError(
      `Secret ${this.namespace}/${NAME} ${fault}. Restore it from a backup. ` +
        'Or, to change every generated password and roll out what uses one, replace it with: ' +
        `kubectl create secret generic ${NAME} -n ${this.namespace} ${literals}`,
    );
  }
}
