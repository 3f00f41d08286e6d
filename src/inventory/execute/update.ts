import type { Metadata, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER, mergePatch, serverSideApply } from '../../kube/write.js';
import type { InventoryId } from '../../ledger/format.js';
import { DIGEST_MARK, IGNORE_FIELDS, OWNER_MARK } from '../../manifest/annotations.js';
import { describe } from '../../manifest/identity.js';
import { withoutNulls } from '../../manifest/nulls.js';
import type { Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { withRemedy } from '../../messages/remedy.js';
import { fieldChanges } from '../member/field-changes.js';
import { pathsOf, type FieldSet } from '../member/field-set.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { ownerMark } from '../member/mark.js';
import type { Live } from '../observe/live.js';
import type { ApplyTerms, UpdateTask } from '../plan/apply.js';
import { headlessError, isService, staysHeadless } from '../plan/immutable.js';
import { asFieldSet } from '../plan/repair.js';
import { droppedFields, survivorWarnings } from '../plan/survivors.js';
import { holdsValues, type Wanted } from '../plan/wanted.js';
import type { Run } from '../run/run.js';
import { clearNulls } from './clear-nulls.js';
import { findRekeyed, findRepair, type Merge, type Repair } from './find-repair.js';
import { readAsObserved, takeFields, type FieldClaim } from './take-fields.js';

export interface Written {
  metadata: Metadata;
  /** Nothing but our marks has changed. */
  same?: boolean;
}

/** Applies a manifest to the live object. That is one request, unless old managers, drift or strays call for more. */
export async function updateObject(run: Run, task: UpdateTask, terms: ApplyTerms): Promise<Written> {
  const { client } = run.api;
  const { wanted, live, annotate, drifted = false } = task;
  const { ref, manifest } = wanted;
  const dropped = droppedFields(live, manifest);

  let before = await takeFields(run, ref, live, fieldClaim(wanted, live, terms));
  if (annotate ?? task.do === 'annotate') {
    const metadata = { ...versionOf(before?.metadata ?? live), annotations: annotate };
    before = await mergePatch(client, ref, { metadata }, { depth: 'whole' });
    if (task.do === 'annotate') return before;
  }
  if (needsWholeObject(task, dropped)) before ??= await readAsObserved(run, ref, live);
  // The precondition also proves that these live values are still current.
  const fields = before ? withLiveValues(manifest, before) : manifest;
  if (wanted.recreate && staysHeadless(ref, before, fields)) throw headlessError(ref);

  const body = bodyOf(run.id, wanted, fields, versionOf(before?.metadata ?? live));
  const depth = before ? 'whole' : 'metadata';
  const rekeyed = before && (await findRekeyed(run, { ref, stored: before, body, drifted }));
  const merged = rekeyed
    ? await applyRepaired(run, ref, body, rekeyed)
    : await serverSideApply(client, ref, body, { depth }).catch(async (error: unknown) => {
        const merge = async (): Promise<Merge> => {
          before ??= await readAsObserved(run, ref, live);
          return { ref, stored: before, body, drifted };
        };
        return applyRepaired(run, ref, body, await findRepair(run, ref, merge, error));
      });
  const applied = await clearNulls(client, ref, manifest, merged);

  warnOfSurvivors(run, wanted, dropped, before, applied);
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
export function needsWholeObject(
  { wanted: { ref, manifest, recreate }, live, drifted }: UpdateTask,
  dropped: FieldSet = droppedFields(live, manifest),
): boolean {
  if (manifest.metadata.annotations?.[IGNORE_FIELDS] !== undefined || (recreate && isService(ref)))
    return true;
  // Neither metadata nor the data of a ConfigMap or Secret has lists with keys, or values that the server keeps.
  return !holdsValues(ref) && (drifted ?? Object.keys(dropped).some((key) => key !== 'f:metadata'));
}

/** An object that has our digest and no apply of ours was made by a plain create, whose fields are ours too. */
export function fieldClaim(
  { manifest }: Wanted,
  live: Live,
  { absorbManagers = [] }: ApplyTerms,
): FieldClaim {
  const created = live.digest !== undefined && live.fingerprint === undefined;
  return { manifest, absorbManagers: created ? [...absorbManagers, FIELD_MANAGER] : absorbManagers };
}

async function applyRepaired(
  run: Run,
  ref: Ref,
  body: Manifest,
  { managedFields, removed }: Repair,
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
  run.warn(`${describe(ref)}: removed ${paths}, an edit by ${editors} that was in the manifest's way`);
  return applied;
}

export function warnOfSurvivors(
  run: Run,
  { ref, manifest }: Wanted,
  dropped: FieldSet,
  before: Stored | undefined,
  after: Stored,
): void {
  if (Object.keys(dropped).length === 0) return;
  for (const problem of survivorWarnings(ref, manifest, dropped, before, after))
    run.warn(withRemedy(problem, run.wording));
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
  return withoutNulls({ ...fields, metadata: { ...fields.metadata, ...preconditions, annotations } });
}
