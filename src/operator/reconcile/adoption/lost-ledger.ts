import { markedAs } from '../../../inventory/member/mark.js';
import { waveOf } from '../../../inventory/member/order-annotations.js';
import { hasCode } from '../../../kube/errors.js';
import { readHooksStamp } from '../../../ledger/delete-hooks.js';
import type { Entry } from '../../../ledger/entry.js';
import { nameOf, type Ledger } from '../../../ledger/format.js';
import { deleteHooksRef, readLedger, writeLedger, type Snapshot } from '../../../ledger/store.js';
import { ONCE, OWNER_MARK } from '../../../manifest/annotations.js';
import { isSecret, keyOf } from '../../../manifest/identity.js';
import { listSome } from '../../../messages/list.js';
import type { Settings } from '../api/options.js';
import { accountUser, cleanupAccount } from '../owner/account.js';
import { apiAs, memberNamespaceOf, type ReconcileContext } from '../step/context.js';
import { ownerRecord } from '../step/owner-record.js';
import { readSeedRecord } from './seed-record.js';
import { UNKNOWN_KEY } from '../step/seed.js';

/** What the cluster still shows of a ledger that is gone. */
export interface Remains {
  ledger: Ledger;
  /** Where it was not possible to look for members. */
  gaps: string[];
}

export async function findRemains(context: ReconcileContext, settings: Settings): Promise<Remains> {
  const { api, handle, id } = context;
  const { serviceAccountName, ownerReferences, retain } = settings;
  const { entries, gaps } = await findMarked(context, serviceAccountName);
  const seed = await readSeedRecord(context);
  const owner = ownerRecord(context, undefined, {
    serviceAccountName,
    ...(ownerReferences && { ownerReferences }),
    ...(retain && { retain }),
    ...([...entries.values()].some(isSecret) && { seedKey: UNKNOWN_KEY }),
    ...(seed?.ownerUid === handle.id.uid && { seedUid: seed.seedUid, seedKey: seed.seedKey }),
    // A second adoption would prune whatever has come to match its selector since the first.
    ...(entries.size > 0 && settings.adoptLegacy && { legacyAdopted: true }),
  });
  const hooks = await readHooksStamp(api.client, id).catch((error: unknown) => {
    // An operator that may not read Secrets here has stored no delete hooks.
    if (!hasCode(error, 403)) throw error;
  });
  const as = accountUser(memberNamespaceOf(context), serviceAccountName);
  const deleteHooks = hooks === undefined ? undefined : { secret: deleteHooksRef(id).name, as };
  return { ledger: { entries, owner, deleteHooks }, gaps };
}

/** A tenant may be allowed to list kinds that the operator is not, so both look. */
async function findMarked(
  context: ReconcileContext,
  account: string | undefined,
): Promise<{ entries: Map<string, Entry>; gaps: string[] }> {
  const { api, handle, id } = context;
  const { scanKinds } = await import('../../../migrate/verbs.js');
  const home = memberNamespaceOf(context);
  const scanAs = (name: string | undefined): ReturnType<typeof scanKinds> =>
    scanKinds(apiAs(context, name), {
      where: ({ ref, metadata }) => markedAs(id, ref, metadata) !== undefined,
      namespaces: [...new Set([home, id.namespace])],
      everywhere: true,
    });
  const { objects, gaps } = await scanAs(undefined);
  const tenant = gaps.length > 0 && account ? await cleanupAccount(api.client, home, [account]) : undefined;
  const found = [...objects, ...(tenant ? (await scanAs(tenant)).objects : [])];

  const entries = found.map(({ ref, metadata }): [string, Entry] => {
    const { uid, annotations, ownerReferences } = metadata;
    const wave = waveOf(annotations);
    const entry: Entry = {
      ...ref,
      uid,
      ...markedAs(id, ref, metadata),
      ...(Number.isInteger(wave) && wave !== 0 && { wave }),
      ...(annotations?.[ONCE] === 'true' && { once: true }),
      ...(ownerReferences?.some((reference) => reference.uid === handle.id.uid) && { owned: true }),
    };
    return [keyOf(ref), entry];
  });
  return { entries: new Map(entries), gaps };
}

export function reportLoss({ id, warn }: ReconcileContext, { ledger, gaps }: Remains): void {
  const { size } = ledger.entries;
  const sentences = [
    `the ledger of ${nameOf(id)} is gone. Found ${size} member${size === 1 ? '' : 's'} by the mark ${OWNER_MARK}`,
    'Recorded objects have no mark, and are not found',
    ...(ledger.deleteHooks
      ? []
      : ['No delete hooks are stored, so a deletion before the next apply runs none']),
    ...(gaps.length > 0 ? [`There may be more: ${listSome(gaps, 3, '; ')}`] : []),
  ];
  warn(sentences.join('. '), 'LedgerLost');
}

/** Stores it, unless another replica has made one first. Gives what the cluster then holds. */
export async function restoreLedger(
  { api, id }: ReconcileContext,
  ledger: Ledger,
): Promise<Snapshot | undefined> {
  await writeLedger(api.client, id, ledger).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
  return readLedger(api.client, id, { salvage: true });
}
