import { ownRules, type PolicyRule, type UserInfo } from '../../kube/access.js';
import { isRefusal } from '../../kube/errors.js';
import { groupBy, readMany } from '../../kube/read-many.js';
import { refTo, type Ref, type Stored } from '../../kube/resource.js';
import { ledgerRef } from '../../ledger/store.js';
import { keyOf, RBAC } from '../../manifest/identity.js';
import { isJsonObject, valueAt } from '../../manifest/object.js';
import { tierOf } from '../member/order.js';
import type { Run } from '../run/run.js';
import { untilAborted } from '../../kube/signals.js';

/** A role that the caller may hold, and the members whose deletion would take it away. */
interface Grant {
  members: Ref[];
  /** Empty for every namespace. */
  namespace: string;
  /** Undefined if the role cannot be read. */
  rules: PolicyRule[] | undefined;
}

const isAccount = ({ group, kind }: Ref): boolean => group === '' && kind === 'ServiceAccount';
const accountName = (namespace: unknown, name: unknown): string =>
  `system:serviceaccount:${String(namespace)}:${String(name)}`;

/** Asks who the caller is while the members are still being read, if `readOwnRights` is likely to need that. */
export function askUserEarly(run: Run, doomed: readonly Ref[]): void {
  if (doomed.some((ref) => ref.group === RBAC || (isAccount(ref) && run.api.client.scope.as === undefined)))
    run.user().catch(() => undefined);
}

/** By identity: those of the members without which the caller could not finish deleting the others. */
export async function readOwnRights(run: Run, doomed: readonly Ref[]): Promise<Set<string>> {
  const { client } = run.api;
  // An operator impersonates a tenant, which needs no token, and writes the ledger with its own rights.
  const impersonates = client.scope.as !== undefined;
  const [rbac, accounts] = [
    doomed.filter(({ group }) => group === RBAC),
    impersonates ? [] : doomed.filter(isAccount),
  ];
  if (rbac.length + accounts.length === 0) return new Set();
  try {
    const user = await untilAborted(run.signal, run.user);
    const own = new Set(
      accounts.filter(({ namespace, name }) => accountName(namespace, name) === user.username).map(keyOf),
    );
    const grants = user.groups?.includes('system:masters') ? [] : await readGrants(run, user, rbac);
    if (grants.length === 0) return own;

    const lastTier = Math.max(...grants.flatMap(({ members }) => members.map(tierOf)));
    const needs = [
      ...doomed.filter((ref) => tierOf(ref) <= lastTier).map((ref) => ({ verb: 'delete', ref })),
      ...(impersonates ? [] : ['update', 'delete'].map((verb) => ({ verb, ref: ledgerRef(run.id) }))),
    ];
    await client.each(
      groupBy(needs, ({ ref }) => ref.namespace),
      async (local) => {
        const { namespace } = local[0].ref;
        const rules = await ownRules(client, namespace || run.defaultNamespace);
        const held = grants.filter(
          (grant) => ['', namespace].includes(grant.namespace) && holds(rules, grant),
        );
        const left = held.reduce(without, rules);
        const lost = local.filter((need) => allows(rules, need) && !allows(left, need));
        const vital = held.filter((grant) => lost.some((need) => allows(grant.rules ?? rules, need)));
        for (const member of vital.flatMap(({ members }) => members)) own.add(keyOf(member));
      },
    );
    return own;
  } catch (error) {
    // A cluster may not let callers review themselves. That must not stop every delete.
    if (isRefusal(error) && error.code < 429) return new Set();
    throw error;
  }
}

async function readGrants({ api }: Run, user: UserInfo, doomed: readonly Ref[]): Promise<Grant[]> {
  const read = async (refs: readonly Ref[]): Promise<Map<string, Stored>> => {
    const reads = [...(await readMany(api, refs, 'whole', (object) => object))];
    return new Map(reads.flatMap(([key, one]) => (one.state === 'live' ? [[key, one.object]] : [])));
  };
  const isBinding = ({ kind }: Ref): boolean => kind.endsWith('Binding');
  const bindings = await read(doomed.filter(isBinding));
  const bound = doomed.flatMap((ref) => {
    const binding = bindings.get(keyOf(ref));
    return binding && names(binding, user) ? [{ binding: ref, role: roleOf(ref, binding) }] : [];
  });
  const doomedRoles = new Map(doomed.filter((ref) => !isBinding(ref)).map((ref) => [keyOf(ref), ref]));
  const roles = await read([...doomedRoles.values(), ...bound.map(({ role }) => role)]);
  const rulesOf = (role: Ref): PolicyRule[] | undefined => {
    const stored = roles.get(keyOf(role));
    return stored && ((stored.rules ?? []) as PolicyRule[]);
  };
  // A binding that is no member may grant one of the other roles.
  const others = [...doomedRoles.values()].filter(
    (ref) => !bound.some(({ role }) => keyOf(role) === keyOf(ref)),
  );
  return [
    ...bound.map(({ binding, role }) => ({
      members: doomedRoles.has(keyOf(role)) ? [binding, role] : [binding],
      namespace: binding.namespace,
      rules: rulesOf(role),
    })),
    ...others.map((role) => ({ members: [role], namespace: role.namespace, rules: rulesOf(role) ?? [] })),
  ];
}

function names(binding: Stored, { username, groups = [] }: UserInfo): boolean {
  return [binding.subjects]
    .flat()
    .filter(isJsonObject)
    .some(({ kind, name, namespace = binding.metadata.namespace }) => {
      if (kind === 'Group') return groups.includes(String(name));
      return username === (kind === 'User' ? name : accountName(namespace, name));
    });
}

function roleOf(ref: Ref, binding: Stored): Ref {
  const kind = String(valueAt(binding, 'roleRef', 'kind'));
  const endpoint = { group: RBAC, version: 'v1', kind, plural: `${kind.toLowerCase()}s` };
  return refTo(endpoint, kind === 'Role' ? ref.namespace : '', String(valueAt(binding, 'roleRef', 'name')));
}

const textOf = ({ verbs, apiGroups, resources, resourceNames }: PolicyRule): string =>
  JSON.stringify([verbs, apiGroups, resources, resourceNames]);

function holds(rules: readonly PolicyRule[], grant: Grant): boolean {
  const texts = new Set(rules.map(textOf));
  return grant.rules?.every((rule) => !rule.resources || texts.has(textOf(rule))) ?? true;
}

/** Takes out one copy of each rule: another binding may grant the same. An unreadable role may grant any. */
function without(rules: readonly PolicyRule[], grant: Grant): PolicyRule[] {
  const left = grant.rules ? [...rules] : [];
  for (const text of grant.rules?.map(textOf) ?? []) {
    const at = left.findIndex((rule) => textOf(rule) === text);
    if (at >= 0) left.splice(at, 1);
  }
  return left;
}

function allows(rules: readonly PolicyRule[], { verb, ref }: { verb: string; ref: Ref }): boolean {
  const has = (list: string[] | undefined, word: string): boolean =>
    list?.some((one) => one === '*' || one === word) ?? false;
  return rules.some(
    ({ verbs, apiGroups, resources, resourceNames }) =>
      has(verbs, verb) &&
      has(apiGroups, ref.group) &&
      has(resources, ref.plural) &&
      (resourceNames?.includes(ref.name) ?? true),
  );
}
