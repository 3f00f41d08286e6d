import { resolveInput } from '../inventory/execute/input.js';
import type { HookSecret } from '../inventory/execute/delete-hooks.js';
import { servedRefs, type Wanted } from '../inventory/member/wanted.js';
import type { Run } from '../inventory/run/run.js';
import { readMany } from '../kube/read-many.js';
import { packDeleteHooks, readDeleteHooks } from '../ledger/delete-hooks.js';
import type { Ledger } from '../ledger/format.js';
import { deleteHooksRef } from '../ledger/store.js';
import { HELM_HOOK } from '../manifest/annotations.js';
import { digest } from '../manifest/digest.js';
import { InputError } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { normalize } from '../manifest/normalize.js';
import type { Manifest } from '../manifest/object.js';
import { listSome } from '../messages/list.js';

/** The hooks that the old tool would run on delete, and the namespace of those that name none. */
export interface RecordedHooks {
  manifests: Manifest[];
  namespace: string;
}

const nameIn = ({ kind, metadata: { namespace, name } }: Manifest): string =>
  describe({ kind, namespace: namespace ?? '', name });

/** The write that stores them beside the ledger, with those of an earlier adoption. Undefined if none is due. */
export async function planAdoptedHooks(
  run: Run,
  ledger: Ledger | undefined,
  { manifests: recorded, namespace }: RecordedHooks,
): Promise<HookSecret | undefined> {
  if (recorded.length === 0) return undefined;
  const hooks = await placeHooks({ ...run, defaultNamespace: namespace }, recorded);
  const before = ledger?.deleteHooks;
  const found = before && (await readDeleteHooks(run.ledgers, run.id));
  const stored = found?.copied ? undefined : found;
  const known = new Set(stored?.manifests.map(nameIn));
  const added = hooks.map(({ manifest }) => manifest).filter((manifest) => !known.has(nameIn(manifest)));
  if (added.length === 0) return undefined;

  const names = listSome(added.map(nameIn), 5);
  if (stored && !before?.adopted) {
    run.warn(`${names}: these delete hooks are not carried over, since an apply has stored others`);
    return undefined;
  }
  run.warn(`${names}: these delete hooks are carried over, until an apply has delete hooks of its own`);
  // A hook that also runs on install or upgrade may have left its object behind.
  const reads = await readMany(run.api, servedRefs(hooks), 'metadata', ({ metadata }) => metadata);
  const leftBehind = [...reads.values()].flatMap((read) =>
    read.state === 'live' && read.object.annotations?.[HELM_HOOK] ? read.object.uid : [],
  );
  const manifests = [...(stored?.manifests ?? []), ...added];
  return {
    content: {
      packed: packDeleteHooks({ manifests, sensitive: stored?.sensitive ?? [] }),
      digest: digest(manifests.map(nameIn)),
    },
    record: {
      secret: deleteHooksRef(run.id).name,
      as: run.api.client.scope.as,
      adopted: { uids: [...new Set([...(before?.adopted?.uids ?? []), ...leftBehind])] },
    },
  };
}

/** Hooks that a delete would refuse are named, and do not stand in the way of the adoption. */
async function placeHooks(run: Run, manifests: Manifest[]): Promise<readonly Wanted[]> {
  try {
    return (await resolveInput(run, normalize(manifests), new Map())).hooks;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    run.warn(`the delete hooks are not carried over: ${error.message}`);
    return [];
  }
}
