// The watches have the operator's rights, so what they show is for a tenant only if its account may read it.
import { ownRules, type PolicyRule } from '../../../kube/access.js';
import { groupBy } from '../../../kube/read-many.js';
import type { Ref } from '../../../kube/resource.js';
import type { Cache } from '../api/loop-link.js';
import { apiAs, type ReconcileContext } from '../step/context.js';

/** No RoleBinding can be there, so a review gives only the rules that hold for cluster-scoped objects too. */
const NO_NAMESPACE = '-';

const covers = (granted: readonly string[] | undefined, wanted: string): boolean =>
  granted?.some((one) => one === wanted || one === '*') === true;

export const mayGet = (rules: readonly PolicyRule[], { group, plural, name }: Ref): boolean =>
  rules.some(
    ({ verbs, apiGroups, resources, resourceNames }) =>
      covers(verbs, 'get') &&
      covers(apiGroups, group) &&
      covers(resources, plural) &&
      (!resourceNames?.length || resourceNames.includes(name)),
  );

/** After a restart the account has read none of its members. One review for each namespace stands in for those reads. */
export async function showToAccount(
  context: ReconcileContext,
  cache: Cache,
  name: string | undefined,
  members: readonly Ref[],
): Promise<void> {
  const { client } = apiAs(context, name);
  const account = client.scope.as;
  if (account === undefined) return;
  const { rules: reviews } = context.cache;
  const hidden = members.filter((member) => cache.hides(member, account));
  await client.each(
    groupBy(hidden, ({ namespace }) => namespace),
    async (batch) => {
      const namespace = batch[0].namespace || NO_NAMESPACE;
      const key = `${account} ${namespace}`;
      // Without an answer, the account reads each member itself.
      const review = reviews.get(key) ?? ownRules(client, namespace).catch(() => []);
      reviews.set(key, review, { noUpdateTTL: true });
      const rules = await review;
      for (const member of batch) if (mayGet(rules, member)) cache.allow(member, account);
    },
  );
}
