import { unite, type FieldSet } from '../inventory/merge/field-set.js';
import { fingerprintOf, isOurApply } from '../inventory/member/fingerprint.js';
import { markedAs, ownerMark } from '../inventory/member/mark.js';
import { observe } from '../inventory/observe/observe.js';
import { ownershipOf, readOf, type Observed } from '../inventory/observe/observed.js';
import type { AdoptOptions } from '../inventory/options.js';
import { OWNER_MARK_FIELD } from '../inventory/merge/field-transfer.js';
import { failed, resultFor, type Operation, type ObjectResult } from '../inventory/plan/operation.js';
import { objectId, type Result, type Skipped } from '../inventory/result.js';
import { ExplainedError, failureOf } from '../inventory/failure.js';
import type { Run } from '../inventory/run/run.js';
import { transact } from '../inventory/execute/pass.js';
import type { Metadata, Ref } from '../kube/resource.js';
import { retryOnConflict } from '../kube/retry.js';
import { mergePatch } from '../kube/write.js';
import {
  packDeleteHooks,
  readDeleteHooks,
  readHooksStamp,
  type PackedHooks,
} from '../ledger/delete-hooks.js';
import type { Entry } from '../ledger/entry.js';
import { nameOf, type InventoryId, type Ledger } from '../ledger/format.js';
import { deleteHooksRef } from '../ledger/store.js';
import { OWNER_MARK } from '../manifest/annotations.js';
import { keyOf } from '../manifest/identity.js';
import { holderMarks, holdersOf } from '../inventory/member/holders.js';
import { patchMoved } from '../inventory/merge/patch.js';
import { isMarkedFor } from '../inventory/observe/live.js';

/** Copies each entry of another ledger whole, with its rollout and its delete hooks, and moves the marks. */
export async function inheritLedger(
  run: Run,
  old: Run,
  from: Ledger,
  options: AdoptOptions,
): Promise<Result> {
  const inherited = [...from.entries.values()];
  let skipped: Skipped[] = [];
  const result = await transact(run, 'adopt', async (entries, ledger) => {
    const observed = await observe(old, { entries: from.entries, wanted: inherited });
    const plans = inherited.map((entry) => planInheritance(run, observed, entry, entries.get(keyOf(entry))));
    const operations = plans
      .filter((plan) => 'ref' in plan)
      .map(({ task, ...operation }) => ({
        ...operation,
        task: task && ((locked: Run) => moveMark(locked, old.id, operation, task)),
      }));
    skipped = plans.filter((plan) => 'reason' in plan);
    const content = from.deleteHooks && (await hooksToCopy(run, old));
    const inheritedHooks = from.deleteHooks && { ...from.deleteHooks, secret: deleteHooksRef(run.id).name };
    const deleteHooks = ledger?.deleteHooks ?? inheritedHooks;
    return {
      operations,
      records: { rollout: ledger?.rollout ?? from.rollout, deleteHooks },
      hookSecret: content && { content, record: deleteHooks },
      namespace: options.createNamespace ? 'bare' : undefined,
    };
  });
  return { ...result, skipped };
}

/** The task is the entry that the object gets once it has our mark. `observed` is the old inventory's view. */
function planInheritance(
  { id }: Run,
  observed: Observed,
  entry: Entry,
  own: Entry | undefined,
): Operation<Entry> | Skipped {
  const read = readOf(observed, entry);
  if (read.state === 'unknown') return failed(entry, own, failureOf(read.error));
  // An entry may outlive its object: a Job that has completed, a `once` Secret, a member that went missing.
  const asItIs = own?.uid ? resultFor(entry, 'unchanged', own) : resultFor(entry, 'adopted', entry);
  if (read.state === 'absent') return asItIs;

  const { ref, object: live } = read;
  const { uid } = live;
  const ownership = ownershipOf(observed, entry, live, entry);
  const names = (one: InventoryId): boolean =>
    entry.role === 'patch' ? live.patches?.has(nameOf(one)) === true : isMarkedFor(live, one);
  if (entry.role === 'patch' && names(observed.id) && (names(id) || isMarkedFor(live, id))) {
    const message = `${nameOf(id)} has it too, and one inventory cannot have an object twice. Take the patch out of ${nameOf(observed.id)} first, which removes the fields that it added`;
    return failed(ref, own, { reason: 'conflict', message });
  }
  if (names(id) && !names(observed.id)) {
    if (own?.uid === uid) return asItIs;
  } else if (ownership.is === 'elsewhere') {
    const message = `it belongs to the inventory ${ownership.inventory} now`;
    return { ...objectId(ref, uid), reason: 'managed', message };
  } else if (!names(observed.id)) {
    // It was recorded, which leaves no mark, or a stranger has taken its name.
    return asItIs;
  }
  const task = { ...entry, uid, phase: entry.phase === 'deleting' ? entry.phase : undefined };
  return { ...resultFor(ref, 'adopted', { ...entry, uid: undefined, phase: 'pending' }, { uid }), task };
}

function moveMark(
  { id, api }: Run,
  old: InventoryId,
  { ref, change }: ObjectResult,
  entry: Entry,
): Promise<ObjectResult> {
  return retryOnConflict(ref.name, async () => {
    const live = (await api.client.reader.get(ref, 'metadata'))?.metadata;
    if (!live || live.uid !== entry.uid || ![old, id].some((one) => markedAs(one, ref, live)))
      throw new ExplainedError('conflict', 'it was deleted or taken meanwhile; run this again');
    const { uid, resourceVersion } = live;
    const moved = marksMoved(old, id, ref, live);
    const marked = moved
      ? (await mergePatch(api.client, ref, { metadata: { uid, resourceVersion, ...moved } })).metadata
      : live;
    if (entry.role) return { ref, change, entry };
    const intact =
      entry.fingerprint !== undefined &&
      [live, withMarkField(live)].map(fingerprintOf).includes(entry.fingerprint);
    return { ref, change, entry: intact ? { ...entry, fingerprint: fingerprintOf(marked) } : entry };
  });
}

/** Undefined if its marks no longer name the old inventory. */
function marksMoved(old: InventoryId, id: InventoryId, ref: Ref, live: Metadata): object | undefined {
  const [marked, from, to] = [markedAs(old, ref, live), nameOf(old), nameOf(id)];
  if (!marked || marked.role === 'patch') return patchMoved(from, to, ref, live);
  const holders = [...(holdersOf(ref, live) ?? [])].map(([name, digest]): [string, string] => [
    name === from ? to : name,
    digest,
  ]);
  return { annotations: marked.role ? holderMarks(ref, holders) : { [OWNER_MARK]: ownerMark(id, ref) } };
}

/** Changing the mark takes it out of the fields that we have applied, and that is no drift. */
const withMarkField = (metadata: Metadata): Metadata => ({
  ...metadata,
  managedFields: metadata.managedFields
    ?.filter(isOurApply)
    .map((fields) => ({ ...fields, fieldsV1: unite((fields.fieldsV1 ?? {}) as FieldSet, OWNER_MARK_FIELD) })),
});

/** Undefined if there is nothing to copy. */
async function hooksToCopy(run: Run, old: Run): Promise<PackedHooks | undefined> {
  const [theirs, ours] = await Promise.all([old, run].map(({ ledgers, id }) => readHooksStamp(ledgers, id)));
  // The hooks of a copied ledger are the original's.
  if (theirs?.digest === undefined || theirs.copied === true || theirs.digest === ours?.digest)
    return undefined;
  if (ours) {
    run.warn(`the delete hooks of ${nameOf(old.id)} are not taken, since ${nameOf(run.id)} has its own`);
    return undefined;
  }
  const hooks = await readDeleteHooks(old.ledgers, old.id);
  return hooks && { packed: packDeleteHooks(hooks), digest: theirs.digest };
}
