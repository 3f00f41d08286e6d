import { restrictedAccount } from './accounts.js';
import type { Plane } from './control-plane.js';
import { eventually } from './eventually.js';
import { object } from './objects.js';

/** An account that has the built-in role `view` in every namespace, as a pull request's has. */
export async function viewer(plane: Plane, home: string) {
  const account = await restrictedAccount(plane, home, []);
  const apiGroup = 'rbac.authorization.k8s.io';
  await plane.admin.create(
    object(`${apiGroup}/v1`, 'ClusterRoleBinding', account.name, '', {
      roleRef: { apiGroup, kind: 'ClusterRole', name: 'view' },
      subjects: [{ kind: 'ServiceAccount', name: account.name, namespace: home }],
    }),
  );
  const resourceAttributes = { resource: 'configmaps', verb: 'get' };
  const review = object('authorization.k8s.io/v1', 'SubjectAccessReview', '', '', {
    spec: { user: account.user, resourceAttributes },
  });
  await eventually(async () => (await plane.admin.create(review)).status.allowed === true);
  return account;
}
