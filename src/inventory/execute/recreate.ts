import { retryOnConflict } from '../../kube/retry.js';
import { createIfAbsent, remove } from '../../kube/write.js';
import type { Entries } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { withoutNulls } from '../../manifest/nulls.js';
import type { GuardInput } from '../guards/guard.js';
import { isContainer } from '../member/containers.js';
import { keepMarkers } from '../member/keep-markers.js';
import { observeCascade } from '../observe/cascade.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import type { PassOptions } from '../plan/apply.js';
import { quirksOf } from '../merge/kinds/quirks.js';
import { planPrunes } from '../plan/prune.js';
import { exceedsQuota, fitsInPlaceOf } from '../merge/quota.js';
import type { Wanted } from '../member/wanted.js';
import { ExplainedError } from '../failure.js';
import type { Run } from '../run/run.js';
import { stillPresent } from './gone.js';

/** What the plan was made from. A write needs it to decide again after a conflict, and to ask the guards. */
export interface WriteContext {
  entries: Entries;
  guardInput: GuardInput;
  passOptions: PassOptions;
}

/**
 * Deletes an object so that it can be created again. `uid` is the one that was judged ours.
 * Gives the object if it is still terminating.
 */
export async function deleteForRecreate(
  run: Run,
  context: WriteContext,
  wanted: Wanted,
  uid: string,
): Promise<Live | undefined> {
  await checkRecreate(run, wanted);
  return deleteWanted(run, context, wanted, uid);
}

/** Deletes an object that is still in the input, if the guards let it go. Gives it if it is still terminating. */
export async function deleteWanted(
  run: Run,
  context: WriteContext,
  wanted: Wanted,
  uid: string,
): Promise<Live | undefined> {
  const { ref } = wanted;
  const lingering = await retryOnConflict(ref.name, async () => {
    const live = await judgeDelete(run, context, wanted, uid);
    return live && !(await remove(run.api.client, ref, live, wanted.recreate)) ? [{ ref, live }] : [];
  });
  return (await stillPresent(run.api, lingering))[0]?.live;
}

/** Rejects unless the new object would be accepted once the old one is gone. Writes nothing. */
export async function checkRecreate(run: Run, { ref, manifest, hook }: Wanted): Promise<void> {
  const marker = keepMarkers(manifest.metadata).prune;
  if (marker) throw refusal(hook !== undefined, `it is marked ${marker}`);
  const { client } = run.api;
  const { besideLive } = quirksOf(ref);
  const old = besideLive && (await client.reader.get(ref, 'whole'));
  const successor = withoutNulls(besideLive && old ? besideLive(manifest, old) : manifest);
  // The server validates an object, and last of all charges its quota, before it finds that the name is taken.
  await createIfAbsent(client, ref, successor, { dryRun: true, strict: true }).catch(
    async (error: unknown) => {
      if (!exceedsQuota(error)) throw error;
      const live = await client.reader.get(ref, 'whole');
      if (!live || !fitsInPlaceOf(live, error)) throw error;
    },
  );
}

/** Gives the live object if the guards let it go, and undefined if it is gone. Otherwise it rejects. */
export async function judgeDelete(
  run: Run,
  { entries, guardInput }: WriteContext,
  wanted: Wanted,
  uid: string,
): Promise<Live | undefined> {
  const { ref } = wanted;
  const key = keyOf(ref);
  const entry = { ...ref, uid, dependents: entries.get(key)?.dependents };
  // With pruning off, the members that are no longer wanted must survive too, and have not been read.
  const known = new Set([
    key,
    ...guardInput.wanted.map((one) => keyOf(one.ref)),
    ...guardInput.dropped.map(keyOf),
  ]);
  const unpruned = [...entries.values()].filter((member) => !known.has(keyOf(member)));
  const subjects = { entries: new Map([...entries, [key, entry]]), wanted: unpruned, dropped: [ref] };
  const staying = [
    ...guardInput.wanted.filter((other) => keyOf(other.ref) !== key),
    ...unpruned.map((member) => ({ ref: member })),
  ];
  const asIfDropped = {
    ...guardInput,
    observed: await observe(run, subjects, guardInput.observed),
    wanted: staying,
    wantedUids: new Set<string>(),
    dropped: [entry, ...guardInput.dropped.filter((other) => keyOf(other) !== key)],
  };
  const observed = await observeCascade(run.api, { ...asIfDropped, entries }, [ref]);
  // What it owns is left running, so that is no reason to keep it.
  const orphans = wanted.recreate === 'Orphan' && !isContainer(ref);
  const [operation] = planPrunes({
    ...asIfDropped,
    observed,
    ...(orphans && { wanted: [], dropped: [{ ...entry, dependents: [] }] }),
  });
  if (operation?.change.action === 'deleted') return operation.task?.live;
  throw refusal(wanted.hook !== undefined, operation?.change.message ?? '');
}

const refusal = (isHook: boolean, why: string): ExplainedError =>
  new ExplainedError(
    'immutable',
    `${isHook ? 'the hook cannot be deleted to run again' : 'it has an immutable change, and cannot be recreated'}: ${why}`,
  );
