import { isDeepStrictEqual } from 'node:util';
import type { Ref } from '../kube/resource.js';
import type { Role } from '../manifest/annotations.js';
import { isDnsLabel, isObjectName } from '../manifest/identity.js';
import { isJsonObject, valueAt } from '../manifest/object.js';

/** One line of the ledger. Its fields are a promise: see docs/ledger.md. */
export interface Entry extends Ref {
  /** Absent while a create or an adoption is pending. */
  uid?: string;
  /** Absent where drift is not tracked: for `once` and `create-only` objects, and for recorded and adopted ones until an apply. */
  fingerprint?: string;
  phase?: 'pending' | 'deleting';
  /** Absent for a member that is ours alone. A ledger with any is stored as format 2. */
  role?: Role;
  /** It is not created again when it is missing. */
  once?: true;
  /** It was last seen with an ownerReference to the ledger's owner. */
  owned?: true;
  /** Why the last run failed on it. */
  error?: string;
  /** The reason that goes with `error`, as in a result. */
  reason?: string;
  /** Why it is no longer wanted and yet not deleted. */
  held?: string;
  /** For a held Namespace or CRD: a stranger's object inside it. While that exists, only its kind is listed. */
  heldBy?: Ref;
  /** Kept objects that have left the ledger, and that deleting this one, their owner, would take. */
  dependents?: Ref[];
  /** Absent for wave 0. */
  wave?: number;
  /** The identities of the members that it depends on. */
  dependsOn?: string[];
  /** Its manifest has changed or left the input, and that is not carried out yet. */
  outdated?: true;
  /**
   * A hash of the manifest as last applied: for a Job, and for each member of an input that has waves,
   * dependencies or hooks. Never for a Secret or ConfigMap.
   */
  digest?: string;
  /** For a Job that was not seen to complete: the resourceVersion from which a watch can replay its end. */
  watchFrom?: string;
  /** A Job that was seen to complete. */
  completed?: true;
  /** For a hook: the event that it was last run for, such as `pre-upgrade`. */
  hook?: string;
  /** For a hook: the id of the rollout or deletion that it was last run for. */
  runFor?: string;
  /** A hook that is not done until it is seen ready, though its kind is not known to end. */
  awaited?: true;
  /** Something depends on it through another member, and it has not been seen ready since its last change. */
  rollingOut?: true;
}

const FIELDS: Record<keyof Entry, true> = {
  ...{ group: true, version: true, kind: true, plural: true, namespace: true, name: true, uid: true },
  ...{ fingerprint: true, phase: true, once: true, error: true, held: true, dependents: true },
  ...{ wave: true, dependsOn: true, outdated: true, digest: true, watchFrom: true, completed: true },
  ...{
    hook: true,
    runFor: true,
    heldBy: true,
    owned: true,
    reason: true,
    role: true,
    awaited: true,
    rollingOut: true,
  },
};

/** The fields that a later release wrote. */
export function unknownFields(entry: Entry): object {
  const unknown = Object.keys(entry).filter((field) => !Object.hasOwn(FIELDS, field));
  return Object.fromEntries(unknown.map((field) => [field, valueAt(entry, field)]));
}

/** The entry of a patch gives no claim to its object. */
export const unlessPatch = (entry: Entry | undefined): Entry | undefined =>
  entry?.role === 'patch' ? undefined : entry;

/** By identity. */
export type Entries = ReadonlyMap<string, Entry>;

const OPTIONAL_TEXT = ['uid', 'fingerprint', 'error', 'held', 'digest', 'watchFrom', 'hook', 'runFor'];
const COMPARED = [
  'version',
  'plural',
  'uid',
  'fingerprint',
  'phase',
  'role',
  'once',
  'owned',
  'error',
  'wave',
  'outdated',
  'completed',
  'hook',
] as const;

/** What is wrong with a stored entry, if anything. Each part of a reference ends up in the URL of a DELETE. */
export function entryFault(entry: unknown): string | undefined {
  if (!isJsonObject(entry)) return 'is not a JSON object';
  const { group, namespace, uid, phase, dependents = [], wave = 0, dependsOn = [] } = entry;
  const valid = (name: unknown): boolean => typeof name === 'string' && isObjectName(name);
  const field =
    ['version', 'kind', 'plural', 'name'].find((name) => !valid(entry[name])) ??
    OPTIONAL_TEXT.find((name) => entry[name] !== undefined && typeof entry[name] !== 'string');
  if (field) return `has no valid ${field}`;
  if (group !== '' && !valid(group)) return 'has no valid group';
  if (namespace !== '' && !(typeof namespace === 'string' && isDnsLabel(namespace)))
    return 'has no valid namespace';
  if (phase !== undefined && phase !== 'pending' && phase !== 'deleting') return 'has no valid phase';
  if (entry.role !== undefined && entry.role !== 'shared' && entry.role !== 'patch')
    return 'has no valid role';
  if (!uid && !phase) return 'has no uid';
  if (!Number.isInteger(wave)) return 'has no valid wave';
  if (!Array.isArray(dependsOn) || dependsOn.some((key) => typeof key !== 'string'))
    return 'has no valid dependsOn';
  const isRef = (ref: unknown): boolean =>
    isJsonObject(ref) && !entryFault({ ...ref, uid: '-', dependents: [], heldBy: undefined });
  if (entry.heldBy !== undefined && !isRef(entry.heldBy)) return 'has no valid heldBy';
  return Array.isArray(dependents) && dependents.every(isRef) ? undefined : 'has no valid dependents';
}

/** Why an entry is held may change with a namespace's contents, and is not worth a write. */
export function sameEntries(a: Entries, b: Entries): boolean {
  const same = (x: Entry, y: Entry | undefined): boolean =>
    y !== undefined &&
    COMPARED.every((field) => x[field] === y[field]) &&
    (x.held === undefined) === (y.held === undefined) &&
    (x.heldBy === undefined || isDeepStrictEqual(x.heldBy, y.heldBy)) &&
    isDeepStrictEqual(x.dependsOn, y.dependsOn) &&
    isDeepStrictEqual(x.dependents, y.dependents);
  return a.size === b.size && [...a].every(([key, entry]) => same(entry, b.get(key)));
}
