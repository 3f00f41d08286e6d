import { accessTo } from './access.js';
import { unique, type Json } from './admin.js';
import type { Plane } from './control-plane.js';
import { eventually } from './eventually.js';
import { object, serviceAccount } from './objects.js';

/** An RBAC rule that holds in `namespace`, or everywhere when it names none. Lists left out mean all. */
export interface Grant {
  namespace?: string;
  apiGroups?: string[];
  resources?: string[];
  verbs?: string[];
}

const rbac = 'rbac.authorization.k8s.io';

/** Creates a ServiceAccount with these rights and no others, and waits until they hold. */
export async function restrictedAccount(plane: Plane, home: string, grants: Grant[], name = unique('user')) {
  const { admin } = plane;
  const user = `system:serviceaccount:${home}:${name}`;
  const account = await admin.apply(serviceAccount(name, home));

  for (const { namespace, apiGroups = ['*'], resources = ['*'], verbs = ['*'] } of grants) {
    const roleRef = { apiGroup: rbac, kind: namespace ? 'Role' : 'ClusterRole', name: unique(name) };
    const create = (kind: string, fields: object) =>
      admin.create(object(`${rbac}/v1`, kind, roleRef.name, namespace, fields));
    await create(roleRef.kind, { rules: [{ apiGroups, resources, verbs }] });
    await create(`${roleRef.kind}Binding`, {
      roleRef,
      subjects: [{ kind: 'ServiceAccount', name, namespace: home }],
    });
    const [resource, subresource] = resources[0].split('/');
    const resourceAttributes = { namespace, group: apiGroups[0], resource, subresource, verb: verbs[0] };
    await allowed(plane, user, resourceAttributes);
  }
  return { ...(await logIn(plane, account)), name, user };
}

/** Creates a ServiceAccount and the roles after it, as `operatorRbac` gives them, and waits until they hold. */
export async function accountFrom(plane: Plane, manifests: Json[]) {
  const { admin } = plane;
  for (const manifest of manifests) await admin.apply(manifest);
  const [account] = manifests;
  const user = `system:serviceaccount:${account.metadata.namespace}:${account.metadata.name}`;
  for (const { metadata, rules } of manifests.filter(({ rules }) => rules)) {
    const [{ apiGroups, resources, verbs }] = rules;
    const [resource, subresource] = resources[0].split('/');
    const { namespace } = metadata;
    const resourceAttributes = { namespace, group: apiGroups[0], resource, subresource, verb: verbs[0] };
    await allowed(plane, user, resourceAttributes);
  }
  return logIn(plane, account);
}

function allowed({ admin }: Plane, user: string, resourceAttributes: object) {
  const review = object('authorization.k8s.io/v1', 'SubjectAccessReview', '', '', {
    spec: { user, resourceAttributes },
  });
  return eventually(async () => (await admin.create(review)).status.allowed === true);
}

async function logIn({ admin, kubeConfig }: Plane, account: Json) {
  const { body } = await admin.request('POST', `${await admin.path(account)}/token`, { spec: {} });
  const token: string = body.status.token;
  return { ...accessTo(kubeConfig.getCurrentCluster()!, { token }), token };
}
