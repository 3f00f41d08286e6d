import type { Stored } from '../../kube/resource.js';
import { FIELD_MANAGER, serverSideApply } from '../../kube/write.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { DIGEST_MARK, IGNORE_FIELDS, OWNER_MARK } from '../../manifest/annotations.js';
import { withoutNulls } from '../../manifest/nulls.js';
import { isJsonObject, type Manifest } from '../../manifest/object.js';
import { withRemedy } from '../../messages/remedy.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { ownerMark } from '../member/mark.js';
import { holdsValues, type Wanted } from '../member/wanted.js';
import type { Live } from '../observe/live.js';
import type { ApplyOptions } from '../options.js';
import type { Run } from '../run/run.js';
import { droppedFields, droppedFieldWarnings, type Drift } from './dropped-fields.js';
import {
  awaitsFirstApply,
  hasOldManagers,
  planHandover,
  readAsObserved,
  warnOfOldManagers,
  type Handover,
  type HandoverOptions,
} from './handover.js';
import { stickyField, type ImmutableError } from './immutable.js';
import { quirksOf } from './kinds/quirks.js';
import { findRepair, planRemovals, repairFor, type Merge, type Removals, type Repair } from './repair.js';
import { holderMarks } from '../member/holders.js';
import { refuseConflict } from './conflict.js';
import type { Entry } from '../../ledger/entry.js';

interface MetadataPatch {
  annotate?: Record<string, string | null>;
  ownerReferences?: readonly object[];
}

/** Only its metadata is written. `entry` is the one that it has then. */
export interface MarkTask extends MetadataPatch {
  do: 'mark';
  wanted: Wanted;
  live: Live;
  entry: Entry;
  warning?: string;
}

/** Its metadata is written first, and on its own for an object that is never updated. */
export interface UpdateTask extends MetadataPatch {
  do: 'update' | 'annotate';
  wanted: Wanted;
  live: Live;
  drift?: Drift;
}

/** All that is decided about an update before anything is sent. The write and the preview both follow it. */
export interface UpdatePlan {
  task: UpdateTask;
  /** The fields that move from old managers to ours first. */
  handover?: Handover;
  /** The whole object, with its managers as the handover leaves them. Absent if it did not have to be read. */
  stored?: Stored;
  /** What to apply: the manifest with our marks, and with the live values of its ignored fields. */
  body: Manifest;
  /** Whether the update looks at the fields that it changes, and so is `unchanged` if there are none. */
  compares: boolean;
  removals?: Removals;
  /** Set if only a new object can match the manifest, although the server would accept the update. */
  needsRecreate?: ImmutableError;
}

/** Writes nothing. For most members it makes no request either. `read` is the whole object, if the caller has it. */
export async function planUpdate(
  run: Run,
  task: UpdateTask,
  options: ApplyOptions,
  read?: Stored,
): Promise<UpdatePlan> {
  const { wanted, live, drift } = task;
  const { ref, manifest } = wanted;
  const taking = handoverOptions(task, options);
  const handsOver = hasOldManagers(run, live, taking);
  const compares = handsOver || (task.do === 'update' && needsWholeObject(task));
  if (!compares) return { task, stored: read, body: bodyOf(run.id, wanted, manifest, live), compares };

  const whole = read ?? (await readAsObserved(run, ref, live));
  const handover = handsOver
    ? await planHandover(run, ref, whole, taking, awaitsFirstApply(run, live))
    : undefined;
  const managedFields = handover?.managedFields ?? whole.metadata.managedFields;
  const stored = { ...whole, metadata: { ...whole.metadata, managedFields } };
  const fields = withLiveValues(manifest, stored);
  const body = bodyOf(run.id, wanted, fields, live);
  return {
    ...{ task, handover, stored, body, compares },
    removals: planRemovals({ ref, stored, body, drift }, fields),
    needsRecreate: wanted.recreate && stickyField(ref, stored, fields)?.error,
  };
}

/** The requests that an update is made of: writes, or the dry runs that stand for them. */
export interface UpdateSteps {
  /** Changes only metadata. Gives the whole object as it then is, if it is known. */
  prepare(plan: UpdatePlan): Promise<Stored | undefined>;
  apply(body: Manifest, before: Stored | undefined): Promise<Stored>;
  applyRepaired(body: Manifest, repair: Repair): Promise<Stored>;
}

/** `after` is metadata alone if there is no `before`. */
export async function followPlan(
  run: Run,
  plan: UpdatePlan,
  steps: UpdateSteps,
): Promise<{ before: Stored | undefined; after: Stored }> {
  const { task, handover, removals } = plan;
  const {
    wanted: { ref },
    live,
    drift,
  } = task;
  let before = await steps.prepare(plan);
  if (handover) warnOfOldManagers(run, ref, live, handover);
  if (task.do === 'annotate' && before) return { before, after: before };
  // Only now, since the guards let us delete only an object that has our mark.
  if (plan.needsRecreate) throw plan.needsRecreate;

  // The precondition also proves that the live values in the body are still current.
  const body = atVersion(plan.body, before?.metadata ?? live);
  const merge = async (): Promise<Merge> => {
    before ??= await readAsObserved(run, ref, live);
    return { ref, stored: before, body, drift };
  };
  if (live.patches) {
    const { stored } = await merge();
    // The apply itself reports whatever else is wrong with it.
    const tried = await serverSideApply(run.api.client, ref, body, { dryRun: true }).catch(() => stored);
    await refuseConflict(run, ref, stored.metadata, tried.metadata, 'member');
  }
  const after = removals
    ? await steps.applyRepaired(body, await repairFor(run, await merge(), removals))
    : await steps
        .apply(body, before)
        .catch(async (error: unknown) => steps.applyRepaired(body, await findRepair(run, ref, merge, error)));
  for (const problem of droppedFieldWarnings(task, before, after)) run.warn(withRemedy(problem, run.wording));
  return { before, after };
}

/** The body for that version of that object and no other. */
export const atVersion = (
  body: Manifest,
  { uid, resourceVersion }: Pick<Live, 'uid' | 'resourceVersion'>,
): Manifest => ({
  ...body,
  metadata: { ...body.metadata, uid, resourceVersion },
});

/** What is sent: `fields` with our marks. */
export function bodyOf(
  id: InventoryId,
  { ref, digest, role }: Wanted,
  fields: Manifest,
  live?: Live,
): Manifest {
  const owners =
    role === 'shared'
      ? holderMarks(ref, [...(live?.holders ?? []), [nameOf(id), digest]])
      : { [OWNER_MARK]: ownerMark(id, ref) };
  const marks = { ...owners, [DIGEST_MARK]: digest };
  const marked = {
    ...fields,
    metadata: { ...fields.metadata, annotations: { ...fields.metadata.annotations, ...marks } },
  };
  return withoutNulls(quirksOf(ref).trim?.(marked) ?? marked);
}

const holdsNull = (value: unknown): boolean =>
  value === null || ((isJsonObject(value) || Array.isArray(value)) && Object.values(value).some(holdsNull));

/** Whether the update depends on live values, or may leave them as they are. */
function needsWholeObject({
  wanted: { ref, manifest, recreate },
  live,
  drift,
  annotate,
}: UpdateTask): boolean {
  if (annotate || manifest.metadata.annotations?.[IGNORE_FIELDS] !== undefined) return true;
  if (recreate && quirksOf(ref).sticky) return true;
  const dropped = Object.keys(droppedFields(live, manifest));
  const shared = live.managers.some((manager) => manager !== FIELD_MANAGER);
  if (shared && (dropped.length > 0 || drift === 'with-change' || holdsNull(manifest))) return true;
  // Neither metadata nor the data of a ConfigMap or Secret has lists with keys, or values that the server keeps.
  return (
    !holdsValues(ref) && ((shared && drift !== undefined) || dropped.some((key) => key !== 'f:metadata'))
  );
}

/** An object that has our digest and no apply of ours was made by a plain create, whose fields are ours too. */
function handoverOptions(
  { wanted: { manifest }, live }: UpdateTask,
  { absorbManagers = [] }: ApplyOptions,
): HandoverOptions {
  const created = live.digest !== undefined && live.fingerprint === undefined;
  return { manifest, absorbManagers: created ? [...absorbManagers, FIELD_MANAGER] : absorbManagers };
}
