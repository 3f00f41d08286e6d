import { isDeepStrictEqual } from 'node:util';
import { hasCode, immutableFields, invalidFields, isStale } from '../../kube/errors.js';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { mergePatch } from '../../kube/write.js';
import { apiVersionOf } from '../../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject, type Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { withRemedy } from '../../messages/remedy.js';
import { ExplainedError, failureOf } from '../failure.js';
import type { Run } from '../run/run.js';
import { absorbing, type Drift } from './dropped-fields.js';
import { findExtraFields, findNulled, nearest, type ExtraField } from './extra-fields.js';
import { asFieldSet, fieldsOwnedBy, pathsOf } from './field-set.js';
import { explainImmutable, frozenByRule, namesNoField, stickyField } from './immutable.js';
import { quirksOf } from './kinds/quirks.js';
import { managersAfterTaking, mergeLocally } from './local-apply.js';
import { readSchema } from './schema.js';

export const PREVIEW = { dryRun: true, depth: 'whole' } as const;

/** An apply to a live object. */
export interface Merge {
  ref: Ref;
  stored: Stored;
  body: Manifest;
  drift: Drift | undefined;
}

/** How to make an apply work: write `managedFields` first. That changes no field, so it starts no rollout. */
export interface Repair {
  managedFields: ManagedFields[];
  /** What the apply then removes. */
  removed: ExtraField[];
  /** What to apply in place of the manifest's body, if that must differ. */
  body?: Manifest;
  /** The object after both writes, from the server's dry run. */
  preview: Stored;
}

/** Each costs a dry run. */
const MOST_SUSPECTS = 50;

const isInvalid = (error: unknown): boolean => invalidFields(error).length > 0 && !immutableFields(error);

/** The server reads each manager's fields in that manager's API version, whose schema may lack a newer field. */
const failsToConvert = (error: unknown): boolean =>
  hasCode(error, 500) &&
  /field not declared in schema|invalid group\/version/.test(error.message) &&
  !/typed (patch|live) object/.test(error.message);

/** Whether an apply may have failed for what is in the live object, and not for what is in the manifest. */
const mayBeRepaired = (ref: Ref, error: unknown): boolean =>
  (isInvalid(error) || failsToConvert(error)) && !isStale(error, ref.name);

const extrasIn = ({ ref, stored, body, drift }: Merge, invalid: string[] = []): ExtraField[] =>
  findExtraFields(ref, stored, body, { invalid, reapplied: drift === 'alone' });

/** The extra fields that go although the apply would succeed with them, and the `others`, which may have to. */
export interface Removals {
  fields: ExtraField[];
  others: ExtraField[];
}

/** A value where `manifest` says null, and a list item whose key was edited, beside the one that an apply puts back. */
export function planRemovals(merge: Merge, manifest: Manifest): Removals | undefined {
  const nulled = findNulled(merge.ref, merge.stored, manifest);
  if (!merge.drift && nulled.length === 0) return undefined;
  const extras = extrasIn(merge).filter(({ keys }) =>
    nulled.every((field) => field.keys.some((key, index) => key !== keys[index])),
  );
  const rekeyed = extras.filter(({ rekeyed, holders }) => merge.drift && rekeyed && holders.length === 0);
  const fields = [...nulled, ...rekeyed];
  return fields.length > 0 ? { fields, others: extras } : undefined;
}

export const repairFor = (run: Run, merge: Merge, { fields, others }: Removals): Promise<Repair> =>
  search(run, merge, others, fields);

/**
 * For an apply that failed with `error`. Rejects with the best account of the fault if there is no repair.
 * `read` is called only if the live object matters.
 */
export async function findRepair(
  run: Run,
  ref: Ref,
  read: () => Promise<Merge>,
  error: unknown,
): Promise<Repair> {
  if (isStale(error, ref.name)) throw error;
  if (!mayBeRepaired(ref, error))
    throw explainImmutable(ref, error, namesNoField(ref, error) ? await read() : undefined);
  const frozen = frozenByRule(ref, await readSchema(run.api.client, ref), error);
  if (frozen) throw frozen;
  const merge = await read();
  const { stored, body } = merge;
  const invalid = invalidFields(error);
  const sticky = stickyField(ref, stored, body);
  if (sticky && invalid.some((field) => field.startsWith(`spec.${sticky.field}`))) throw sticky.error;
  const extras = extrasIn(merge, invalid);
  const { staleDefault } = quirksOf(ref);
  if (staleDefault && invalid.includes(`spec.${staleDefault.field}`)) {
    const { field, value } = staleDefault;
    if (extras.some(({ keys, holders }) => keys.at(-1) === `f:${field}` && holders.length === 0))
      return withSpec(run, merge, extras, { [field]: value });
  }
  if (invalid.length > 0) return search(run, merge, extras, [], error);
  if (!stored.metadata.managedFields?.some(({ apiVersion }) => apiVersion !== apiVersionOf(ref))) throw error;
  return search(run, { ...merge, stored: atVersionOf(ref, stored) }, extras, []);
}

async function withSpec(
  run: Run,
  { ref, stored, body: given }: Merge,
  extras: ExtraField[],
  spec: object,
): Promise<Repair> {
  const body = { ...given, spec: { ...(given.spec as object), ...spec } };
  const preview = await dryRunUpdate(run, ref, stored, mergeLocally(ref, stored, body, extras, []));
  return { managedFields: stored.metadata.managedFields ?? [], removed: [], body, preview };
}

/**
 * The server does not say which field of a union is the stale one. So dry runs leave out the extra fields around the
 * invalid fields, ever farther out, until one passes. Then each is put back that can be. `given` go in any case.
 */
async function search(
  run: Run,
  merge: Merge,
  extras: ExtraField[],
  given: ExtraField[],
  failure?: unknown,
): Promise<Repair> {
  const { ref, stored, body } = merge;
  const without = async (removed: ExtraField[]): Promise<Repair> => ({
    removed,
    managedFields: managersAfterTaking(ref, stored, removed),
    preview: await dryRunUpdate(run, ref, stored, mergeLocally(ref, stored, body, extras, removed)),
  });
  const failures: unknown[] = failure ? [failure] : [];
  let suspects: ExtraField[] = [];
  let repair: Repair | undefined;
  while (!repair) {
    const untried = extras.filter((one) => !given.includes(one) && !suspects.includes(one));
    const next = nearest(untried, invalidFields(failures.at(-1)));
    suspects = [...suspects, ...next];
    if ((failures.length > 0 && next.length === 0) || suspects.length > MOST_SUSPECTS)
      throw plainest(failures);
    repair = await without([...given, ...suspects]).catch((error: unknown) => {
      if (mayBeRepaired(ref, error)) return void failures.push(error);
      // Leaving out a suspect may itself be a change to an immutable field.
      throw suspects.length > 0 && immutableFields(error) ? plainest(failures) : explainImmutable(ref, error);
    });
  }

  const claims = ({ holders, editors }: ExtraField): number =>
    holders.length > 0 ? 2 : Math.sign(editors.length);
  for (const suspect of suspects.sort((a, b) => claims(b) - claims(a))) {
    const others: ExtraField[] = repair.removed.filter((one) => one !== suspect);
    if (others.length === given.length) break;
    repair = (await without(others).catch((error: unknown) => unlessInvalid(ref, error))) ?? repair;
  }
  const held = repair.removed.filter(({ holders }) => holders.length > 0);
  if (held.length > 0) throw heldError(run, held, failures[0]);
  return repair;
}

function unlessInvalid(ref: Ref, error: unknown): undefined {
  if (!hasCode(error, 422) || isStale(error, ref.name)) throw error;
}

/** The failure with the fewest faults is the one that is most about the manifest. */
const plainest = (failures: unknown[]): unknown =>
  failures.reduce((best, next) => (invalidFields(next).length < invalidFields(best).length ? next : best));

function heldError({ wording }: Run, held: ExtraField[], cause: unknown): ExplainedError {
  const [manager = '', ...more] = new Set(held.flatMap(({ holders }) => holders));
  const paths = pathsOf(asFieldSet(held));
  const who = more.length > 0 ? `managers ${[manager, ...more].join(', ')} hold` : `manager ${manager} holds`;
  const message = `the field ${who} ${listSome(paths, 3)}, which cannot stand beside this manifest (${failureOf(cause).message})`;
  return new ExplainedError('conflict', withRemedy({ message, remedy: absorbing(manager) }, wording), {
    cause,
  });
}

/** The same managers, all recorded under the manifest's API version. */
function atVersionOf(ref: Ref, stored: Stored): Stored {
  const apiVersion = apiVersionOf(ref);
  const entries = new Map<string, ManagedFields>();
  for (const entry of stored.metadata.managedFields ?? []) {
    // An updater has an entry for each version that it used.
    const id = JSON.stringify([entry.manager, entry.operation, entry.subresource]);
    entries.set(id, { ...entry, apiVersion, fieldsV1: fieldsOwnedBy(ref, [entries.get(id) ?? {}, entry]) });
  }
  return { ...stored, metadata: { ...stored.metadata, managedFields: [...entries.values()] } };
}

/**
 * Has the server check and default an object that was merged here. One dry run cannot build on another, so that is
 * the only way to preview two writes in a row.
 */
export function dryRunUpdate({ api }: Run, ref: Ref, stored: Stored, merged: unknown): Promise<Stored> {
  const { metadata, ...fields } = patchBetween(stored, merged as JsonObject);
  const { resourceVersion, managedFields } = stored.metadata;
  const patch = { ...fields, metadata: { ...(metadata as object), resourceVersion, managedFields } };
  return mergePatch(api.client, ref, patch, PREVIEW);
}

/** The JSON merge patch that turns one object into the other. */
export function patchBetween(from: JsonObject, to: JsonObject): JsonObject {
  const pairs = Object.keys({ ...from, ...to }).flatMap((field) => {
    const [before, after] = [valueAt(from, field), valueAt(to, field)];
    if (isDeepStrictEqual(before, after)) return [];
    return [
      [field, isJsonObject(before) && isJsonObject(after) ? patchBetween(before, after) : (after ?? null)],
    ];
  });
  return Object.fromEntries(pairs) as JsonObject;
}
