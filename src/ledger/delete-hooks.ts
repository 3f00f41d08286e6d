import { gunzipSync, gzipSync } from 'node:zlib';
import type { Client } from '../kube/client.js';
import type { Depth } from '../kube/reader.js';
import type { Stored } from '../kube/resource.js';
import { retryOnConflict } from '../kube/retry.js';
import { createOrReplace, remove } from '../kube/write.js';
import { DIGEST_MARK } from '../manifest/annotations.js';
import { digest } from '../manifest/digest.js';
import { InputError, messageOf, RefusalError } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { fromJson, toJson } from '../manifest/json.js';
import { valueAt, type Manifest } from '../manifest/object.js';
import { LEDGER_LABEL, nameOf, type InventoryId } from './format.js';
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

/** A hash, so that replacing the namespace in a backup's text does not make the copy pass for the original. */
const STORED_FOR = 'kube-inventory.dev/stored-for';
const STORED_AS = 'kube-inventory.dev/stored-as';

export interface HooksStamp {
  /** What the hooks were stored with. */
  digest: string | undefined;
  /** Whether they were stored for another inventory. Undefined if the Secret does not say. */
  copied: boolean | undefined;
  /** The ledger's `deleteHooks.as`, for when that is lost. */
  as: string | undefined;
}

function stampOf(id: InventoryId, { metadata: { annotations = {} } }: Stored): HooksStamp {
  const storedFor = annotations[STORED_FOR];
  const copied = storedFor === undefined ? undefined : storedFor !== digest(nameOf(id));
  return { digest: annotations[DIGEST_MARK], copied, as: annotations[STORED_AS] };
}

/** Undefined if there is no Secret. */
export async function readHooksStamp(client: Client, id: InventoryId): Promise<HooksStamp | undefined> {
  const stored = await readSecret(client, id, 'metadata');
  return stored && stampOf(id, stored);
}

/** Undefined if there is no Secret. */
export async function readDeleteHooks(
  client: Client,
  id: InventoryId,
): Promise<(DeleteHooks & HooksStamp) | undefined> {
  const stored = await readSecret(client, id, 'whole');
  if (!stored) return undefined;
  try {
    const zipped = Buffer.from(String(valueAt(stored, 'data', KEY)), 'base64');
    const hooks = fromJson(gunzipSync(zipped, { maxOutputLength: MAX_UNZIPPED }).toString()) as DeleteHooks;
    return { ...hooks, ...stampOf(id, stored) };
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

export interface PackedHooks {
  packed: string;
  digest: string;
}

export async function writeDeleteHooks(
  client: Client,
  id: InventoryId,
  content: PackedHooks,
  as?: string,
): Promise<void> {
  const ref = deleteHooksRef(id);
  await retryOnConflict(ref.name, async () => {
    const { resourceVersion } = (await readSecret(client, id, 'metadata'))?.metadata ?? {};
    const metadata = {
      name: ref.name,
      resourceVersion,
      labels: { [LEDGER_LABEL]: 'hooks' },
      annotations: { [DIGEST_MARK]: content.digest, [STORED_FOR]: digest(nameOf(id)), [STORED_AS]: as },
    };
    await createOrReplace(client, ref, {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata,
      data: { [KEY]: content.packed },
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
