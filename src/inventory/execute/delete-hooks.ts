import { ApiError, hasCode, isAbsent, isRefusal } from '../../kube/errors.js';
import { groupBy } from '../../kube/read-many.js';
import { NAMESPACES, refTo } from '../../kube/resource.js';
import { create } from '../../kube/write.js';
import {
  packDeleteHooks,
  readDeleteHooks,
  readHooksStamp,
  removeDeleteHooks,
  writeDeleteHooks,
  type PackedHooks,
} from '../../ledger/delete-hooks.js';
import type { Entries } from '../../ledger/entry.js';
import { nameOf, type Ledger } from '../../ledger/format.js';
import { deleteHooksRef, readLedger } from '../../ledger/store.js';
import { digest } from '../../manifest/digest.js';
import { InputError } from '../../manifest/errors.js';
import { describe } from '../../manifest/identity.js';
import { normalize } from '../../manifest/normalize.js';
import { withoutNulls } from '../../manifest/nulls.js';
import type { Wanted } from '../member/wanted.js';
import type { PassOptions } from '../plan/apply.js';
import type { Run } from '../run/run.js';
import { resolveInput } from './input.js';

/** A write to the Secret of the delete hooks. With no content, the Secret is removed. */
export interface HookSecret {
  content: PackedHooks | undefined;
  /** What the ledger says once it is written. */
  record: Ledger['deleteHooks'];
}

export const writeHookSecret = ({ ledgers, id }: Run, { content, record }: HookSecret): Promise<void> =>
  content ? writeDeleteHooks(ledgers, id, content, record?.as) : removeDeleteHooks(ledgers, id);

/** How an apply brings that Secret up to date. The ledger names it, in `intent`, for as long as it may exist. */
export async function planHookSecret(
  run: Run,
  ledger: Ledger | undefined,
  hooks: readonly Wanted[],
  passOptions: PassOptions,
): Promise<{ intent: Ledger['deleteHooks']; write?: HookSecret }> {
  const before = ledger?.deleteHooks;
  const stored = hooks.filter(({ hook }) => hook?.events.some((event) => event.endsWith('-delete')));
  if (passOptions.hooks === false || (stored.length === 0 && (!before || before.adopted)))
    return { intent: before };

  const record = { secret: deleteHooksRef(run.id).name, as: run.api.client.scope.as };
  // Keep the tenant's name until the Secret is replaced, so that its old hooks never run with the operator's rights.
  const intent = before?.as !== undefined ? before : record;
  if (stored.length === 0) return { intent, write: { content: undefined, record: undefined } };
  const wanted = digest(passOptions.inputs ?? stored.map((hook) => hook.digest));
  const stamp = await readHooksStamp(run.ledgers, run.id);
  if (stamp?.digest === wanted && !stamp.copied) return { intent: record };
  const manifests = stored.map(({ manifest }) => manifest);
  const packed = packDeleteHooks({ manifests, sensitive: passOptions.sensitive ?? [] });
  return { intent, write: { content: { packed, digest: wanted }, record } };
}

/** For a new ledger: the record of the delete hooks that a lost one of its name has left. */
export async function leftDeleteHooks({ ledgers, id, warn }: Run): Promise<Ledger['deleteHooks']> {
  const ref = deleteHooksRef(id);
  const stamp = await readHooksStamp(ledgers, id).catch((error: unknown) => {
    // An inventory with no delete hooks needs neither that name nor the right to read Secrets.
    if (!(error instanceof InputError) && !hasCode(error, 403)) throw error;
  });
  if (stamp?.copied === false) return { secret: ref.name, as: stamp.as };
  if (stamp) warn(`the delete hooks in ${describe(ref)} do not run until an apply has stored them again`);
  return undefined;
}

/** The delete hooks that can run now. It warns of the others. */
export async function loadDeleteHooks(
  run: Run,
  { deleteHooks }: Ledger,
  entries: Entries,
): Promise<Wanted[]> {
  if (!deleteHooks) return [];
  const skip = (what: string, why: string): [] => (run.warn(`${what} skipped: ${why}`), []);
  if (deleteHooks.as !== undefined && run.api.client.scope.as === undefined)
    return skip(
      'the delete hooks are',
      `they run only with the rights of a tenant, and were stored for ${deleteHooks.as}`,
    );
  const stored = await readDeleteHooks(run.ledgers, run.id);
  if (!stored) return skip('the delete hooks are', `${describe(deleteHooksRef(run.id))} is missing`);
  run.addSensitive(stored.sensitive);

  const { hooks } = await resolveInput(run, normalize(stored.manifests), entries);
  const byNamespace = groupBy(hooks, ({ ref }) => ref.namespace).filter(([{ ref }]) => ref.namespace);
  const namespaces = byNamespace.map(([{ ref }]) => ref.namespace);
  if (stored.copied ?? (await hasOriginalIn(run, namespaces, entries)))
    return skip('the delete hooks are', `${nameOf(run.id)} is a copy, and they were stored for the original`);

  const closed = new Set<string>();
  await run.api.client.each(byNamespace, async (local) => {
    if (await isClosed(run, local)) closed.add(local[0].ref.namespace);
  });
  return hooks.flatMap((hook) => {
    const why = closed.has(hook.ref.namespace) ? 'its namespace is terminating or gone' : hook.unserved;
    return why === undefined ? hook : skip(`the delete hook ${describe(hook.ref)} is`, why);
  });
}

/** For a Secret from a release that did not say whose it is: a ledger of the same name lists the same objects. */
async function hasOriginalIn({ ledgers, id }: Run, namespaces: string[], entries: Entries): Promise<boolean> {
  const uids = new Set([...entries.values()].flatMap(({ uid }) => uid ?? []));
  for (const namespace of namespaces.filter((other) => other !== id.namespace)) {
    const other = await readLedger(ledgers, { ...id, namespace }).catch((error: unknown) => {
      if (!isRefusal(error) && !(error instanceof InputError)) throw error;
    });
    if ([...(other?.entries.values() ?? [])].some(({ uid = '' }) => uids.has(uid))) return true;
  }
  return false;
}

/** Whether nothing can be created in the hooks' namespace. A caller that may not read it learns that from a dry run. */
async function isClosed({ api, ledgers }: Run, [{ ref, manifest }]: [Wanted, ...Wanted[]]): Promise<boolean> {
  try {
    const namespace = await ledgers.reader.get(refTo(NAMESPACES, '', ref.namespace), 'metadata');
    return !namespace || namespace.metadata.deletionTimestamp !== undefined;
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
  // Any other error comes again when the hook is run.
  const error = await create(api.client, ref, withoutNulls(manifest), { dryRun: true }).catch(
    (thrown: unknown) => thrown,
  );
  if (!(error instanceof ApiError)) return false;
  const blamesNamespace = error.status.details?.causes?.some(({ field }) => field === 'metadata.namespace');
  return (error.code === 403 && blamesNamespace === true) || isAbsent(error, ref.namespace);
}
