import { hasCode, immutableFields, invalidFields, isStale } from '../../kube/errors.js';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { serverSideApply } from '../../kube/write.js';
import { apiVersionOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { withRemedy } from '../../messages/remedy.js';
import { pathsOf } from './field-set.js';
import { readSchema } from './schema.js';
import type { UpdateTask } from './update-task.js';
import {
  explainImmutable,
  frozenByRule,
  headlessError,
  isService,
  namesNoField,
  staysHeadless,
} from './immutable.js';
import {
  asFieldSet,
  atVersionOf,
  findNulled,
  findObstacles,
  mergedWithout,
  nearest,
  withStraysTaken,
  type Obstacle,
} from './repair.js';
import { absorbing } from './survivors.js';
import { ExplainedError, failureOf } from '../failure.js';
import type { Run } from '../run/run.js';
import { dryRunUpdate, PREVIEW } from './preview-apply.js';

/** An apply to a live object. */
export interface Merge {
  ref: Ref;
  stored: Stored;
  body: Manifest;
  drift: UpdateTask['drift'];
}

/** How to make an apply work: write `managedFields` first. That changes no field, so it starts no rollout. */
export interface Repair {
  managedFields: ManagedFields[];
  /** What the apply then removes. */
  removed: Obstacle[];
  /** What to apply in place of the manifest's body, if that must differ. */
  body?: Manifest;
  /** The object after both writes, from the server's dry run. */
  preview: Stored;
}

/** Each costs a dry run. */
const MOST_OBSTACLES = 50;

const isInvalid = (error: unknown): boolean => invalidFields(error).length > 0 && !immutableFields(error);

/** The server reads each manager's fields in that manager's API version, whose schema may lack a newer field. */
const failsToConvert = (error: unknown): boolean =>
  hasCode(error, 500) &&
  /field not declared in schema|invalid group\/version/.test(error.message) &&
  !/typed (patch|live) object/.test(error.message);

/** Whether an apply may have failed for what is in the live object, and not for what is in the manifest. */
const mayBeRepaired = (ref: Ref, error: unknown): boolean =>
  (isInvalid(error) || failsToConvert(error)) && !isStale(error, ref.name);

const obstaclesIn = ({ ref, stored, body, drift }: Merge, invalid: string[] = []): Obstacle[] =>
  findObstacles(ref, stored, body, { invalid, reapplied: drift === 'alone' });

/**
 * For what an apply would leave without complaint: a value where `manifest` says null, and a list item whose key
 * was edited, beside the one that it puts back.
 */
export async function findRemovals(run: Run, merge: Merge, manifest: Manifest): Promise<Repair | undefined> {
  const nulled = findNulled(merge.ref, merge.stored, manifest);
  if (!merge.drift && nulled.length === 0) return undefined;
  const obstacles = obstaclesIn(merge).filter(({ keys }) =>
    nulled.every((field) => field.keys.some((key, index) => key !== keys[index])),
  );
  const rekeyed = obstacles.filter(({ rekeyed, holders }) => merge.drift && rekeyed && holders.length === 0);
  const given = [...nulled, ...rekeyed];
  return given.length > 0 ? search(run, merge, obstacles, given) : undefined;
}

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
  if (invalid.some((field) => field.startsWith('spec.clusterIP')) && staysHeadless(ref, stored, body))
    throw headlessError(ref);
  const obstacles = obstaclesIn(merge, invalid);
  if (isService(ref) && invalid.includes('spec.ipFamilyPolicy') && obstacles.some(isDefaultIpFamilyPolicy))
    return asSingleStack(run, merge);
  if (invalid.length > 0) return search(run, merge, obstacles, [], error);
  if (!stored.metadata.managedFields?.some(({ apiVersion }) => apiVersion !== apiVersionOf(ref))) throw error;
  return search(run, { ...merge, stored: atVersionOf(ref, stored) }, obstacles, []);
}

const isDefaultIpFamilyPolicy = ({ keys, holders }: Obstacle): boolean =>
  keys.at(-1) === 'f:ipFamilyPolicy' && holders.length === 0;

/**
 * A headless Service with no selector is dual-stack by default, which a single-stack cluster refuses once it has a
 * selector. The server puts that policy back if it is only removed, so the usual default is sent in its place.
 */
async function asSingleStack({ api }: Run, { ref, stored, body: given }: Merge): Promise<Repair> {
  const body = { ...given, spec: { ...(given.spec as object), ipFamilyPolicy: 'SingleStack' } };
  const preview = await serverSideApply(api.client, ref, body, PREVIEW);
  return { managedFields: stored.metadata.managedFields ?? [], removed: [], body, preview };
}

/**
 * The server does not say which field of a union is the stale one. So dry runs leave out the obstacles around the
 * invalid fields, ever farther out, until one passes. Then each is put back that can be. `given` go in any case.
 */
async function search(
  run: Run,
  merge: Merge,
  obstacles: Obstacle[],
  given: Obstacle[],
  failure?: unknown,
): Promise<Repair> {
  const { ref, stored, body } = merge;
  const without = async (removed: Obstacle[]): Promise<Repair> => ({
    removed,
    managedFields: withStraysTaken(ref, stored, removed),
    preview: await dryRunUpdate(run, ref, stored, mergedWithout(ref, stored, body, obstacles, removed)),
  });
  const failures: unknown[] = failure ? [failure] : [];
  let suspects: Obstacle[] = [];
  let repair: Repair | undefined;
  while (!repair) {
    const untried = obstacles.filter((one) => !given.includes(one) && !suspects.includes(one));
    const next = nearest(untried, invalidFields(failures.at(-1)));
    suspects = [...suspects, ...next];
    if ((failures.length > 0 && next.length === 0) || suspects.length > MOST_OBSTACLES)
      throw plainest(failures);
    repair = await without([...given, ...suspects]).catch((error: unknown) => {
      if (mayBeRepaired(ref, error)) return void failures.push(error);
      // Leaving out a suspect may itself be a change to an immutable field.
      throw suspects.length > 0 && immutableFields(error) ? plainest(failures) : explainImmutable(ref, error);
    });
  }

  const claims = ({ holders, editors }: Obstacle): number =>
    holders.length > 0 ? 2 : Math.sign(editors.length);
  for (const suspect of suspects.sort((a, b) => claims(b) - claims(a))) {
    const others: Obstacle[] = repair.removed.filter((one) => one !== suspect);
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

function heldError({ wording }: Run, held: Obstacle[], cause: unknown): ExplainedError {
  const [manager = '', ...more] = new Set(held.flatMap(({ holders }) => holders));
  const paths = pathsOf(asFieldSet(held));
  const who = more.length > 0 ? `managers ${[manager, ...more].join(', ')} hold` : `manager ${manager} holds`;
  const message = `the field ${who} ${listSome(paths, 3)}, which cannot stand beside this manifest (${failureOf(cause).message})`;
  return new ExplainedError('conflict', withRemedy({ message, remedy: absorbing(manager) }, wording), {
    cause,
  });
}
