// A seed must outlive the ledger when its members do, or a successor would give a running database a new password.
import { createHash } from 'node:crypto';
import { hasCode } from '../../../kube/errors.js';
import { CONFIG_MAPS, refTo, type Ref } from '../../../kube/resource.js';
import { createOrReplace, remove } from '../../../kube/write.js';
import { keyOf } from '../../../manifest/identity.js';
import { textAt } from '../../../manifest/object.js';
import { refusesCreates } from '../owner/account.js';
import type { ReconcileContext } from '../step/context.js';
import type { SeedOrigin } from '../step/seed.js';

/** One ConfigMap for each kind, namespace and name of owner. It holds nothing secret. */
const recordRef = ({ id, handle }: ReconcileContext): Ref =>
  refTo(
    CONFIG_MAPS,
    id.namespace,
    `seed.${createHash('sha256').update(keyOf(handle.ref)).digest('hex').slice(0, 32)}`,
  );

/** `ownerUid` is the last owner that used the seed. */
export async function readSeedRecord(
  context: ReconcileContext,
): Promise<(SeedOrigin & { ownerUid?: string }) | undefined> {
  const stored = await context.api.client.reader.get(recordRef(context), 'whole');
  const [seedUid, seedKey, ownerUid] = ['seedUid', 'seedKey', 'ownerUid'].map((key) =>
    textAt(stored, 'data', key),
  );
  return seedUid === undefined ? undefined : { seedUid, seedKey, ownerUid };
}

export async function writeSeedRecord(
  context: ReconcileContext,
  { seedUid, seedKey }: SeedOrigin,
): Promise<void> {
  const { api, handle } = context;
  const ref = recordRef(context);
  const { resourceVersion } = (await api.client.reader.get(ref, 'metadata'))?.metadata ?? {};
  await createOrReplace(api.client, ref, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: ref.name, resourceVersion },
    data: { owner: keyOf(handle.ref), ownerUid: handle.id.uid, seedUid, seedKey },
  }).catch((error: unknown) => {
    if (!refusesCreates(error, ref.namespace)) throw error;
  });
}

export async function removeSeedRecord(context: ReconcileContext): Promise<void> {
  const ref = recordRef(context);
  const stored = await context.api.client.reader.get(ref, 'metadata');
  if (!stored) return;
  await remove(context.api.client, ref, stored.metadata).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
  });
}
