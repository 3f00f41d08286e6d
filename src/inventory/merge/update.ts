import type { Metadata, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER, mergePatch, serverSideApply } from '../../kube/write.js';
import type { InventoryId } from '../../ledger/format.js';
import { DIGEST_MARK, IGNORE_FIELDS, OWNER_MARK } from '../../manifest/annotations.js';
import { describe } from '../../manifest/identity.js';
import { withoutNulls } from '../../manifest/nulls.js';
import type { Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { withRemedy } from '../../messages/remedy.js';
import { fieldChanges } from './field-changes.js';
import { pathsOf } from './field-set.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { ownerMark } from '../member/mark.js';
import { holdsNull } from './null-fields.js';
import { withoutShadowedEnv } from './shadowed-env.js';
import type { Live } from '../observe/live.js';
import type { ApplyOptions } from '../options.js';
import type { UpdateTask } from './update-task.js';
import { headlessError, isService, staysHeadless } from './immutable.js';
import { asFieldSet } from './repair.js';
import { droppedFields, survivorWarnings } from './survivors.js';
import { holdsValues, type Wanted } from '../member/wanted.js';
import type { Run } from '../run/run.js';
import { findRemovals, findRepair, type Merge, type Repair } from './find-repair.js';
import { readAsObserved, takeFields, type FieldClaim } from './take-fields.js';

export interface Written {
  metadata: Metadata;
  /** Nothing but our marks has changed. */
  same?: boolean;
}

/** Applies a manifest to the live object. That is one request, unless old managers, drift or strays call for more. */
export async function updateObject(run: Run, task: UpdateTask, terms: ApplyOptions): Promise<Written> {
  const { client } = run.api;
  const { wanted, live, annotate, drift } = task;
  const { ref, manifest } = wanted;

  let before = await takeFields(run, ref, live, fieldClaim(wanted, live, terms));
  if (annotate ?? task.do === 'annotate') {
    const metadata = { ...versionOf(before?.metadata ?? live), annotations: annotate };
    before = await mergePatch(client, ref, { metadata }, { depth: 'whole' });
    if (task.do === 'annotate') return before;
  }
  if (needsWholeObject(task)) before ??= await readAsObserved(run, ref, live);
  // The precondition also proves that these live values are still current.
  const fields = before ? withLiveValues(manifest, before) : manifest;
  if (wanted.recreate && staysHeadless(ref, before, fields)) throw headlessError(ref);

  const body = bodyOf(run.id, wanted, fields, versionOf(before?.metadata ?? live));
  const depth = before ? 'whole' : 'metadata';
  const removals = before && (await findRemovals(run, { ref, stored: before, body, drift }, fields));
  const applied = removals
    ? await applyRepaired(run, ref, body, removals)
    : await serverSideApply(client, ref, body, { depth }).catch(async (error: unknown) => {
        const merge = async (): Promise<Merge> => {
          before ??= await readAsObserved(run, ref, live);
          return { ref, stored: before, body, drift };
        };
        return applyRepaired(run, ref, body, await findRepair(run, ref, merge, error));
      });

  warnOfSurvivors(run, task, before, applied);
  const { metadata } = applied;
  const same = before
    ? fieldChanges(ref, before, applied).length === 0
    : metadata.resourceVersion === live.resourceVersion;
  return { metadata, same };
}

const versionOf = ({ uid, resourceVersion }: Pick<Live, 'uid' | 'resourceVersion'>): object => ({
  uid,
  resourceVersion,
});

/** Whether the update depends on live values, or may leave them as they are. Then it reads and compares them. */
export function needsWholeObject({ wanted: { ref, manifest, recreate }, live, drift }: UpdateTask): boolean {
  if (manifest.metadata.annotations?.[IGNORE_FIELDS] !== undefined || (recreate && isService(ref)))
    return true;
  const dropped = Object.keys(droppedFields(live, manifest));
  const shared = live.managers.some((manager) => manager !== FIELD_MANAGER);
  if (shared && (dropped.length > 0 || drift === 'with-change' || holdsNull(manifest))) return true;
  // Neither metadata nor the data of a ConfigMap or Secret has lists with keys, or values that the server keeps.
  return (
    !holdsValues(ref) && ((shared && drift !== undefined) || dropped.some((key) => key !== 'f:metadata'))
  );
}

/** An object that has our digest and no apply of ours was made by a plain create, whose fields are ours too. */
export function fieldClaim(
  { manifest }: Wanted,
  live: Live,
  { absorbManagers = [] }: ApplyOptions,
): FieldClaim {
  const created = live.digest !== undefined && live.fingerprint === undefined;
  return { manifest, absorbManagers: created ? [...absorbManagers, FIELD_MANAGER] : absorbManagers };
}

async function applyRepaired(
  run: Run,
  ref: Ref,
  given: Manifest,
  { managedFields, removed, body = given }: Repair,
): Promise<Stored> {
  const { client } = run.api;
  const { uid, resourceVersion } = body.metadata;
  const { metadata } = await mergePatch(client, ref, { metadata: { uid, resourceVersion, managedFields } });
  const next = { ...body, metadata: { ...body.metadata, ...versionOf(metadata) } };
  const applied = await serverSideApply(client, ref, next, { depth: 'whole' });
  const edits = removed.filter(({ editors }) => editors.length > 0);
  if (edits.length === 0) return applied;
  const editors = [...new Set(edits.flatMap((edit) => edit.editors))].join(', ');
  const paths = listSome(pathsOf(asFieldSet(edits)), 5);
  run.warn(`${describe(ref)}: removed ${paths}, set by ${editors}, to match the manifest`);
  return applied;
}

export function warnOfSurvivors(run: Run, ...update: Parameters<typeof survivorWarnings>): void {
  for (const problem of survivorWarnings(...update)) run.warn(withRemedy(problem, run.wording));
}

/** What is sent: `fields` with our marks and the preconditions. */
export function bodyOf(
  id: InventoryId,
  { ref, digest }: Wanted,
  fields: Manifest,
  preconditions: object,
): Manifest {
  const marks = { [OWNER_MARK]: ownerMark(id, ref), [DIGEST_MARK]: digest };
  const annotations = { ...fields.metadata.annotations, ...marks };
  const metadata = { ...fields.metadata, ...preconditions, annotations };
  return withoutNulls(withoutShadowedEnv(ref, { ...fields, metadata }));
}
