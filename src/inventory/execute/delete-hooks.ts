import { readMany } from '../../kube/read-many.js';
import { NAMESPACES, refTo } from '../../kube/resource.js';
import {
  packDeleteHooks,
  readDeleteHooks,
  removeDeleteHooks,
  storedHooksDigest,
  writeDeleteHooks,
} from '../../ledger/delete-hooks.js';
import type { Entries } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { deleteHooksRef } from '../../ledger/store.js';
import { digest } from '../../manifest/digest.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { normalize } from '../../manifest/normalize.js';
import type { ApplyTerms } from '../plan/apply.js';
import { resolveInput } from './input.js';
import type { Wanted } from '../member/wanted.js';
import type { Run } from '../run/run.js';

/** How an apply brings the Secret of the delete hooks up to date. The ledger names the Secret for as long as it may exist. */
export interface HookStorage {
  intent: Ledger['deleteHooks'];
  write: (locked: Run, lock: () => Promise<void>) => Promise<void>;
  outcome: () => Ledger['deleteHooks'];
}

export async function planHookStorage(
  run: Run,
  ledger: Ledger | undefined,
  hooks: readonly Wanted[],
  terms: ApplyTerms,
): Promise<HookStorage> {
  const before = ledger?.deleteHooks;
  const stored = hooks.filter(({ hook }) => hook?.events.some((event) => event.endsWith('-delete')));
  const unchanged = { intent: before, write: () => Promise.resolve(), outcome: () => before };
  if (terms.hooks === false || (stored.length === 0 && !before)) return unchanged;

  const record = { secret: deleteHooksRef(run.id).name, as: run.api.client.scope.as };
  const wanted = digest(terms.inputs ?? stored.map((hook) => hook.digest));
  if (stored.length > 0 && (await storedHooksDigest(run.ledgers, run.id)) === wanted)
    return { ...unchanged, intent: record, outcome: () => record };
  const manifests = stored.map(({ manifest }) => manifest);
  const packed =
    stored.length > 0 ? packDeleteHooks({ manifests, sensitive: terms.sensitive ?? [] }) : undefined;
  // Keep the tenant's name until the Secret is replaced, so that its old hooks never run with the operator's rights.
  const intent = before?.as !== undefined ? before : record;
  let after: Ledger['deleteHooks'] = intent;
  return {
    intent,
    outcome: () => after,
    async write({ ledgers, id }, lock) {
      await lock();
      await (packed === undefined
        ? removeDeleteHooks(ledgers, id)
        : writeDeleteHooks(ledgers, id, packed, wanted));
      after = packed === undefined ? undefined : record;
    },
  };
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
  const namespaceOf = ({ ref }: Wanted): ReturnType<typeof refTo> => refTo(NAMESPACES, '', ref.namespace);
  const api = { ...run.api, client: run.ledgers };
  const namespaces = hooks.filter(({ ref }) => ref.namespace).map(namespaceOf);
  const reads = await readMany(api, namespaces, 'metadata', ({ metadata }) => metadata.deletionTimestamp);
  return hooks.flatMap((hook) => {
    const read = reads.get(keyOf(namespaceOf(hook)));
    const closed = read?.state === 'absent' || (read?.state === 'live' && read.object !== undefined);
    const why = closed ? 'its namespace is terminating or gone' : hook.unserved;
    return why === undefined ? hook : skip(`the delete hook ${describe(hook.ref)} is`, why);
  });
}
