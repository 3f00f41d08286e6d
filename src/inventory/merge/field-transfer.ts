import { isDeepStrictEqual } from 'node:util';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { OWNER_MARK } from '../../manifest/annotations.js';
import { apiVersionOf } from '../../manifest/identity.js';
import { valueAt, type JsonObject, type Manifest } from '../../manifest/object.js';
import {
  asFieldSet,
  fieldSetOf,
  fieldsIn,
  isLeaf,
  pathsOf,
  repeatedIn,
  subtract,
  unite,
  type FieldSet,
} from './field-set.js';
import { withoutFilledIn } from './filled-in.js';
import { quirksOf } from './kinds/quirks.js';
import { isOurApply } from '../member/fingerprint.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { markersOf } from '../member/keep-markers.js';
import { isControlPlane } from '../member/provenance.js';
import { isPatchManager } from '../member/patches.js';

/** The managers that an inventory replaces. Whole names only: `kubectl-rollout` and `kubectl-edit` are none. */
export const USUAL_MANAGERS: readonly string[] = [
  'kubectl',
  'kubectl-create',
  'kubectl-replace',
  'kubectl-client-side-apply',
  'before-first-apply',
  'helm',
];

export interface TransferInput {
  /** The manifests that made the object, or that are about to be applied to it. */
  manifests: readonly Manifest[];
  /** The one among them that the caller has given. */
  given?: Manifest;
  /** A custom kind's. */
  schema?: unknown;
  /** The managers that we replace. */
  replaced: readonly string[];
  /** The managers that the caller wants absorbed, with or without proof. */
  absorbed: readonly string[];
  /** False for a member of long standing, on which a later `kubectl apply` is just another writer. */
  adopting: boolean;
}

/** Fields that a manager keeps, so that no apply of ours removes them. */
export interface Leftover {
  manager: string;
  paths: string[];
}

export interface Transfer {
  /** Undefined if nothing moves. */
  managedFields: ManagedFields[] | undefined;
  leftovers: Leftover[];
}

export const OWNER_MARK_FIELD: FieldSet = { 'f:metadata': { 'f:annotations': { [`f:${OWNER_MARK}`]: {} } } };

/**
 * Which fields become ours. An apply removes each field of ours that its manifest lacks, so a field moves only
 * on proof that a manifest set it. What the cluster filled in is left with no manager, as on an object that we
 * created: otherwise the defaults of a dropped probe or volume would keep half of it in place.
 */
export function planTransfer(ref: Ref, live: Stored, input: TransferInput): Transfer {
  const { managedFields = [] } = live.metadata;
  const written = withoutFilledIn(ref, live, input.schema);
  const applied = input.manifests.map((manifest) => withLiveValues(manifest, live));
  const neverTaken = asFieldSet(
    (quirksOf(ref).neverTaken ?? []).map((field) => ({ keys: ['f:spec', `f:${field}`] })),
  );
  // A marker against deleting or writing must outlive a first apply that lacks it.
  const markers = asFieldSet(
    markersOf(live.metadata).map(({ field, key }) => ({ keys: ['f:metadata', `f:${field}`, `f:${key}`] })),
  );
  const spared = unite(neverTaken, subtract(markers, fieldsIn(markers, input.given)));
  const current = managedFields.find(isOurApply);
  const before = current ? fieldSetOf(ref, current) : {};
  let [ours, apiVersion] = [before, current?.apiVersion];
  const others: ManagedFields[] = [];
  const leftovers = new Map<string, string[]>();

  for (const entry of managedFields.filter((each) => each !== current)) {
    const { manager = '', operation, subresource } = entry;
    const absorbed = input.absorbed.includes(manager);
    const replaced = absorbed || input.replaced.includes(manager);
    if (
      subresource ||
      isPatchManager(entry) ||
      !(replaced || (input.adopting && manager !== FIELD_MANAGER && !isControlPlane(manager)))
    ) {
      others.push(entry);
      continue;
    }
    const set = fieldSetOf(ref, entry);
    const filledIn = replaced ? subtract(fieldsIn(set, live), fieldsIn(set, written)) : {};
    // Where anyone else has put another value than the manifest's, the field is theirs.
    const proven = input.manifests.map((manifest) => fieldsIn(set, manifest, replaced ? undefined : live));
    // A server-side applier owns exactly what its manifest held.
    if (operation === 'Apply' && (absorbed || (replaced && input.adopting))) proven.push(set);
    else if (absorbed) proven.push(subtract(set, filledIn));
    // No manifest that we apply can hold these, so the next apply would remove them.
    const repeated = absorbed ? {} : repeatedIn(set, live);
    const taken = subtract(proven.reduce(unite, {}), absorbed ? neverTaken : unite(spared, repeated));
    const kept = subtract(set, unite(taken, filledIn));

    if (!isLeaf(taken)) [ours, apiVersion] = [unite(ours, taken), apiVersion ?? entry.apiVersion];
    if (isLeaf(taken) && isLeaf(filledIn)) others.push(entry);
    else if (!isLeaf(kept)) others.push({ ...entry, fieldsV1: kept });
    const paths = [...leftoverPaths(subtract(kept, spared), written, applied), ...pathsOf(repeated)];
    if (paths.length > 0) leftovers.set(manager, [...(leftovers.get(manager) ?? []), ...paths]);
  }

  const moves = !isDeepStrictEqual(
    others,
    managedFields.filter((each) => each !== current),
  );
  const entry = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: apiVersion ?? apiVersionOf(ref),
    time: new Date().toISOString().replace(/\.\d+/, ''),
    fieldsType: 'FieldsV1',
    // With an empty list the server would stop tracking the object's fields.
    fieldsV1: unite(ours, OWNER_MARK_FIELD),
  };
  return {
    managedFields: moves ? [entry, ...others] : undefined,
    leftovers: [...leftovers].map(([manager, paths]) => ({ manager, paths })),
  };
}

function leftoverPaths(kept: FieldSet, written: JsonObject, manifests: readonly JsonObject[]): string[] {
  const unset = manifests.reduce<FieldSet>(
    (set, manifest) => subtract(set, fieldsIn(set, manifest)),
    fieldsIn(kept, written),
  );
  return pathsOf(unset).filter((path) => !/^metadata\.(finalizers|ownerReferences)\b/.test(path));
}

/** The managers that own an annotation, whatever the program that set it calls itself. */
export function managersOfAnnotation({ metadata }: Stored, annotation: string): string[] {
  return (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:annotations', `f:${annotation}`))
    .map(({ manager = '' }) => manager)
    .filter((manager) => manager !== FIELD_MANAGER);
}
