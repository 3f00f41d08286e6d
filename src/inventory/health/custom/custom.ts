import type { Identity } from '../../../manifest/identity.js';
import { textAt, valueAt } from '../../../manifest/object.js';
import { failedWith, READY, waitingFor, type Health } from '../health.js';
import { conditionOf, conditionsIn, isOutdated, objectsAt, trueCondition } from '../status.js';
import { evaluateWhen } from '../when.js';
import { byConventions } from './conventions.js';
import { KNOWN_KINDS, type KindRules } from './known-kinds.js';

type KindOf = Pick<Identity, 'group' | 'kind'>;

/** Other groups under k8s.io, such as Gateway API's, are served from CRDs. */
const BUILT_IN_GROUP =
  /^[^.]*$|^(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|(flowcontrol|internal)\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io$/;

export const isCustom = ({ group }: Pick<Identity, 'group'>): boolean => !BUILT_IN_GROUP.test(group);

const knownKind = ({ group, kind }: KindOf): KindRules => KNOWN_KINDS[`${group}/${kind}`] ?? {};

export const isInert = (ref: KindOf, object: unknown): boolean =>
  firstMet(knownKind(ref).inertWhen, object) !== undefined;

/** A custom resource's health, from a status that is up to date. */
export const customHealth = (ref: KindOf, object: unknown): Health =>
  byKnownKind(knownKind(ref), object) ?? byConventions(object) ?? { is: 'ready', assumed: true };

function byKnownKind(known: KindRules, object: unknown): Health | undefined {
  const message = textAt(object, 'status', 'message');
  const told = (found: string): string =>
    message && !found.includes(message) ? `${found}: ${message}` : found;
  const failure = firstMet(known.failedWhen, object);
  if (failure && !trueCondition(object, 'Ready')) return failedWith(told(failure));
  if (firstMet(known.readyWhen, object)) return READY;
  const delay = firstMet(known.waitsWhile, object);
  if (delay) return waitingFor(told(delay));
  const [awaited] = known.waitsUntil ?? [];
  if (awaited && !firstMet(known.waitsUntil, object)) {
    const cause = byConventions(object);
    return waitingFor(cause && cause.is !== 'ready' ? cause.why : evaluate(awaited, object).found);
  }
  if (known.hasParents) return untilParentsReport(object);
  return known.rolls && whileRolling(object);
}

function untilParentsReport(route: unknown): Health | undefined {
  const reports = objectsAt(route, 'status', 'parents');
  if (reports.length === 0) return waitingFor('status.parents is empty, so no controller has accepted it');
  const reported = reports
    .filter((report) =>
      conditionsIn(report, 'conditions').some((one) => !isOutdated(route, one.observedGeneration)),
    )
    .map((report) => textAt(report, 'parentRef', 'name'));
  const silent = objectsAt(route, 'spec', 'parentRefs')
    .map((parent) => textAt(parent, 'name'))
    .find((name) => !reported.includes(name) && !reported.includes(undefined));
  return silent ? waitingFor(`status.parents has no report from ${silent} on this generation`) : undefined;
}

function whileRolling(object: unknown): Health | undefined {
  const count = (field: string): unknown => valueAt(object, 'status', field);
  const [goal, updated] = [valueAt(object, 'spec', 'replicas') ?? 1, count('updatedReplicas')];
  if (typeof updated !== 'number') return undefined;
  const all = Math.max(Number(goal), Number(count('replicas') ?? 0));
  return updated < all ? waitingFor(`status.updatedReplicas is ${updated} of ${all}`) : undefined;
}

/** What the object has, for the first of these tests that holds. */
const firstMet = (tests: readonly string[] | undefined, object: unknown): string | undefined =>
  tests?.map((test) => evaluate(test, object)).find(({ holds }) => holds)?.found;

function evaluate(test: string, object: unknown): { holds: boolean; found: string } {
  const [expression = '', reason] = test.split(' reason=');
  const { holds, found } = evaluateWhen(expression, object);
  const type = expression.split('=')[1] ?? '';
  return { holds: holds && (reason === undefined || conditionOf(object, type)?.reason === reason), found };
}
