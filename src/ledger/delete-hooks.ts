import { gunzipSync, gzipSync } from 'node:zlib';
import type { Client } from '../kube/client.js';
import type { Depth } from '../kube/reader.js';
import type { Stored } from '../kube/resource.js';
import { retryOnConflict } from '../kube/retry.js';
import { createOrReplace, remove } from '../kube/write.js';
import { DIGEST_MARK } from '../manifest/annotations.js';
import { InputError, messageOf, RefusalError } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { fromJson, toJson } from '../manifest/json.js';
import { valueAt, type Manifest } from '../manifest/object.js';
import { LEDGER_LABEL, type InventoryId } from './format.js';
import { deleteHooksRef } from './store.js';

const KEY = 'hooks.json.gz';
const MAX_BYTES = 1000 * 1024;
const MAX_UNZIPPED = 64 * 1024 * 1024;

export interface DeleteHooks {
  manifests: Manifest[];
  /** The values in them that came from a Secret. A delete has no other way to know what to mask. */
  sensitive: readonly string[];
}

const isOurs = ({ metadata }: Stored): boolean => metadata.labels?.[LEDGER_LABEL] !== undefined;

async function readSecret(client: Client, id: InventoryId, depth: Depth): Promise<Stored | undefined> {
  const ref = deleteHooksRef(id);
  const stored = await client.reader.get(ref, depth);
  if (!stored || isOurs(stored)) return stored;
  throw new InputError(
    `${describe(ref)} is not this inventory's, which needs that name for its delete hooks`,
  );
}

/** The digest that the hooks were stored with. Undefined if there is no Secret. */
export async function storedHooksDigest(client: Client, id: InventoryId): Promise<string | undefined> {
  return (await readSecret(client, id, 'metadata'))?.metadata.annotations?.[DIGEST_MARK];
}

/** Undefined if there is no Secret. */
export async function readDeleteHooks(client: Client, id: InventoryId): Promise<DeleteHooks | undefined> {
  const stored = await readSecret(client, id, 'whole');
  try {
    const zipped = stored && Buffer.from(String(valueAt(stored, 'data', KEY)), 'base64');
    return (
      zipped && (fromJson(gunzipSync(zipped, { maxOutputLength: MAX_UNZIPPED }).toString()) as DeleteHooks)
    );
  } catch (error) {
    // The parser's own words may quote a hook's Secret.
    const cause = error instanceof SyntaxError ? 'they are not JSON' : messageOf(error);
    const message = `the delete hooks in ${describe(deleteHooksRef(id))} cannot be read: ${cause}`;
    throw new RefusalError([
      { message, remedy: { goal: 'To delete without them', option: 'hooks', value: false } },
    ]);
  }
}

/** The Secret's data. It refuses hooks that would not fit. */
export function packDeleteHooks({ manifests, sensitive }: DeleteHooks): string {
  const text = toJson(manifests);
  const held = sensitive.filter((value) => text.includes(JSON.stringify(value).slice(1, -1)));
  const zipped = gzipSync(toJson({ manifests, sensitive: held }));
  if (zipped.length <= MAX_BYTES) return zipped.toString('base64');
  throw new InputError(
    `the delete hooks need ${Math.ceil(zipped.length / 1024)} KiB compressed, and their Secret holds ${MAX_BYTES / 1024} KiB`,
  );
}

export async function writeDeleteHooks(
  client: Client,
  id: InventoryId,
  packed: string,
  digest: string,
): Promise<void> {
  const ref = deleteHooksRef(id);
  await retryOnConflict(ref.name, async () => {
    const { resourceVersion } = (await readSecret(client, id, 'metadata'))?.metadata ?? {};
    const metadata = {
      name: ref.name,
      resourceVersion,
      labels: { [LEDGER_LABEL]: 'hooks' },
      annotations: { [DIGEST_MARK]: digest },
    };
    await createOrReplace(client, ref, {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata,
      data: { [KEY]: packed },
    });
  });
}

export async function removeDeleteHooks(client: Client, id: InventoryId): Promise<void> {
  const ref = deleteHooksRef(id);
  await retryOnConflict(ref.name, async () => {
    const stored = await client.reader.get(ref, 'metadata');
    if (stored && isOurs(stored)) await remove(client, ref, stored.metadata);
  });
}
