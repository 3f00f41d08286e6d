import { ApiError } from '../../kube/errors.js';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { mergePatch, serverSideApply } from '../../kube/write.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { KEPT_MARK, LAST_APPLIED, OWNER_MARK } from '../../manifest/annotations.js';
import { apiVersionOf, describe } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { withRemedy } from '../../messages/remedy.js';
import { ownerMark } from '../member/mark.js';
import { RELEASE_NAME, type ReleaseId } from '../observe/helm-release.js';
import type { Live } from '../observe/live.js';
import { storedManifests } from './old-manifests.js';
import { readSchema } from './schema.js';
import { managersOfAnnotation, planTransfer, USUAL_MANAGERS, type Leftover } from './field-transfer.js';
import type { Run } from '../run/run.js';

export interface HandoverOptions {
  /** What is about to be applied, or what `adopt` was given as the object's manifest. */
  manifest?: Manifest;
  absorbManagers?: readonly string[];
  /** The old tool's managers, beyond the usual ones. */
  toolManagers?: readonly string[];
}

/** What taking an object's fields would do. */
export interface Handover {
  /** The whole object. */
  stored: Stored;
  managedFields: ManagedFields[] | undefined;
  adopting: boolean;
  leftovers: Leftover[];
  /** The Helm release that still lists it. */
  release?: ReleaseId;
}

/** The owner mark of a shared object is for its holders to change. */
const lacksMark = (id: InventoryId, live: Live): boolean => !live.holders && live.markedBy !== nameOf(id);

/** It is not ours yet, or no apply of ours is on record: it was only adopted, or restored from a backup. */
export const awaitsFirstApply = ({ id }: Run, live: Live): boolean =>
  lacksMark(id, live) || live.digest === undefined || live.fingerprint === undefined;

/** Whether an apply has fields to take first. False for nearly every member, which so costs no request. */
export const hasOldManagers = (run: Run, live: Live, { absorbManagers = [] }: HandoverOptions): boolean =>
  awaitsFirstApply(run, live) ||
  live.managers.some((manager) => USUAL_MANAGERS.includes(manager) || absorbManagers.includes(manager));

export async function readAsObserved({ api }: Run, ref: Ref, live: Live): Promise<Stored> {
  const stored = await api.client.reader.get(ref, 'whole');
  if (stored?.metadata.resourceVersion === live.resourceVersion) return stored;
  throw new ApiError(409, { message: 'it changed after it was read' });
}

/** Writes nothing. */
export async function planHandover(
  run: Run,
  ref: Ref,
  stored: Stored,
  { manifest, absorbManagers: absorbed = [], toolManagers = [] }: HandoverOptions,
  adopting: boolean,
): Promise<Handover> {
  const { manifests, release } = adopting ? await storedManifests(run, ref, stored) : { manifests: [] };
  const replaced = [
    ...USUAL_MANAGERS,
    ...toolManagers,
    ...(release ? managersOfAnnotation(stored, RELEASE_NAME) : []),
  ];
  const input = { manifests: manifest ? [...manifests, manifest] : manifests, replaced, absorbed, adopting };
  const tracked = stored.metadata.managedFields?.length ? stored : await asTracked(run, ref, stored);
  const { managedFields, leftovers } = planTransfer(ref, tracked, {
    ...input,
    given: manifest,
    schema: await readSchema(run.api.client, ref),
  });
  return { stored, managedFields, adopting, leftovers: adopting ? leftovers : [], release };
}

/** The server starts to track an object's fields at its first apply, which gives them to `before-first-apply`. */
async function asTracked({ api }: Run, ref: Ref, stored: Stored): Promise<Stored> {
  const { name, uid, resourceVersion } = stored.metadata;
  const empty = { apiVersion: apiVersionOf(ref), kind: ref.kind, metadata: { name, uid, resourceVersion } };
  const { managedFields } = (await serverSideApply(api.client, ref, empty, { dryRun: true })).metadata;
  return { ...stored, metadata: { ...stored.metadata, managedFields } };
}

/** One write, or none if the object has our mark, no field moves, and no annotation is `added`. */
export async function handOver(
  run: Run,
  ref: Ref,
  live: Live,
  { stored, managedFields, adopting }: Handover,
  added: Record<string, string | null> = {},
): Promise<Stored> {
  if (!managedFields && !lacksMark(run.id, live) && Object.keys(added).length === 0) return stored;
  const { uid, resourceVersion } = stored.metadata;
  const annotations = {
    ...(!live.holders && { [OWNER_MARK]: ownerMark(run.id, ref) }),
    ...added,
    ...(adopting && { [LAST_APPLIED]: null, [KEPT_MARK]: null }),
  };
  const patch = { metadata: { uid, resourceVersion, annotations, managedFields } };
  return mergePatch(run.api.client, ref, patch, { depth: 'whole' });
}

export function warnOfOldManagers(run: Run, ref: Ref, live: Live, { leftovers, release }: Handover): void {
  for (const leftover of leftovers) warnOfLeftover(run, [describe(ref)], leftover);
  if (!release || live.markedBy === nameOf(run.id)) return;
  const from = `helm:${release.namespace}/${release.name}`;
  const remedy = {
    goal: "To delete the release's history and leave its objects",
    command: `inventory adopt ${run.id.name} -n ${run.id.namespace} --from ${from} --retire`,
  };
  const message = `${describe(ref)} is still in a Helm release, and "helm uninstall" would delete it`;
  run.warn(withRemedy({ message, remedy }, run.wording));
}

export function warnOfLeftover(run: Run, objects: readonly string[], { manager, paths }: Leftover): void {
  const message =
    `${listSome(objects, 3)}: the field manager ${manager} keeps ${listSome([...new Set(paths)], 5)}. ` +
    'Such a field stays, also when a manifest lacks it';
  const restarts = paths.some((path) => path.startsWith('spec.template.'));
  const goal = `To have an apply delete those that its manifest lacks${restarts ? ', which may restart pods' : ''}`;
  const remedy = { goal, option: 'absorbManagers', value: manager };
  run.warn(withRemedy({ message, remedy }, run.wording));
}
