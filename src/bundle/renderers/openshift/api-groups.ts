import type { Manifest } from '../../../index.js';

/** The kinds that OpenShift 3 served as plain `v1`, by the group `NAME.openshift.io` that has them now. */
const KINDS_BY_GROUP = {
  apps: ['DeploymentConfig'],
  authorization: ['Role', 'RoleBinding', 'RoleBindingRestriction', 'ClusterRole', 'ClusterRoleBinding'],
  build: ['Build', 'BuildConfig'],
  image: [
    'Image',
    'ImageSignature',
    'ImageStream',
    'ImageStreamImport',
    'ImageStreamMapping',
    'ImageStreamTag',
  ],
  network: ['ClusterNetwork', 'EgressNetworkPolicy', 'HostSubnet', 'NetNamespace'],
  oauth: ['OAuthAccessToken', 'OAuthAuthorizeToken', 'OAuthClient', 'OAuthClientAuthorization'],
  project: ['Project', 'ProjectRequest'],
  quota: ['ClusterResourceQuota'],
  route: ['Route'],
  security: ['SecurityContextConstraints'],
  template: ['Template'],
  user: ['Group', 'Identity', 'User', 'UserIdentityMapping'],
};

/** Many Templates still say `apiVersion: v1` for these kinds. OpenShift corrects that as it processes them. */
export function currentApiVersion({ apiVersion, kind }: Manifest): string {
  const [group] = Object.entries(KINDS_BY_GROUP).find(([, kinds]) => kinds.includes(kind)) ?? [];
  return apiVersion === 'v1' && group ? `${group}.openshift.io/v1` : apiVersion;
}
