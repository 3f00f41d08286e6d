import type { ManagedFields, Metadata } from '../../kube/resource.js';
import type { Identity } from '../../manifest/identity.js';
import { isPatchManager } from './patches.js';

const DEFAULTS = new Set([
  '/ServiceAccount/default',
  '/ConfigMap/kube-root-ca.crt',
  '/ConfigMap/openshift-service-ca.crt',
]);
const OPENSHIFT_BINDING = /^system:(deployers|image-builders|image-pullers)$/;
const OPENSHIFT_ACCOUNT =
  /^(ServiceAccount\/(builder|deployer)|Secret\/(builder|deployer|default)-(dockercfg|token)-\w{5})$/;
const TRANSIENT = new Set(['/Event', 'events.k8s.io/Event', 'coordination.k8s.io/Lease']);

/** What the control plane puts in every namespace. */
export const isNamespaceDefault = (object: Identity): boolean =>
  DEFAULTS.has(`${object.group}/${object.kind}/${object.name}`) || isOpenShiftBinding(object);

/** OpenShift puts these in every namespace, so they also show that a cluster is OpenShift. */
export const isOpenShiftBinding = ({ kind, name }: Identity): boolean =>
  kind === 'RoleBinding' && OPENSHIFT_BINDING.test(name);

/** Beside such a binding this is OpenShift's too. Anywhere else, a `deployer` is somebody's own. */
export const isOpenShiftAccount = ({ group, kind, name }: Identity): boolean =>
  group === '' && OPENSHIFT_ACCOUNT.test(`${kind}/${name}`);

/** Events and leases, which nobody misses. */
export const isTransient = ({ group, kind }: Pick<Identity, 'group' | 'kind'>): boolean =>
  TRANSIENT.has(`${group}/${kind}`);

/** The Endpoints of a Service with a selector. They have no ownerReference to tell them by. */
export function isControllerEndpoints(
  { group, kind }: Identity,
  { labels, managedFields = [] }: Metadata,
): boolean {
  return (
    group === '' &&
    kind === 'Endpoints' &&
    (labels?.['endpoints.kubernetes.io/managed-by'] === 'endpoint-controller' ||
      // With no label and no address the controller owns no field, and so leaves no manager.
      managedFields.every(({ manager }) => manager === 'kube-controller-manager'))
  );
}

const API_SERVER = /^(kube-apiserver|api-priority-and-fairness-.*)$/;
// k3s runs the whole control plane as one program.
const CONTROLLERS = new Set([
  'kube-controller-manager',
  'clusterrole-aggregation-controller',
  'kube-scheduler',
  'kubelet',
  'k3s',
]);

/** Whether a field manager is one of the names under which the control plane writes. */
export const isControlPlane = (manager: string = ''): boolean =>
  CONTROLLERS.has(manager) || API_SERVER.test(manager);

const NODE_KINDS = new Set([
  ...['/Node', 'storage.k8s.io/CSINode', 'storage.k8s.io/VolumeAttachment', 'networking.k8s.io/IPAddress'],
  'certificates.k8s.io/CertificateSigningRequest',
]);

/** What a cluster is set up with, and what it keeps for its nodes. */
export function isClusterPart(
  { group, kind, namespace }: Identity,
  { labels = {}, managedFields = [] }: Metadata,
): boolean {
  return (
    NODE_KINDS.has(`${group}/${kind}`) ||
    'kubernetes.io/bootstrapping' in labels ||
    managedFields.some(({ manager = '', subresource }) => !subresource && API_SERVER.test(manager)) ||
    // Each built-in controller has an account there, which has no field and so no manager.
    (kind === 'ServiceAccount' && namespace === 'kube-system' && managedFields.length === 0)
  );
}

/** The manager with the most fields, which is nearly always whoever made the object. */
export function mainManagerOf({ managedFields = [] }: Metadata): string | undefined {
  const size = ({ fieldsV1 = {} }: ManagedFields): number => JSON.stringify(fieldsV1).length;
  return managedFields
    .filter(
      ({ manager, subresource }) =>
        !subresource && !isControlPlane(manager) && manager !== 'before-first-apply',
    )
    .filter((entry) => !isPatchManager(entry))
    .sort((a, b) => size(b) - size(a))[0]?.manager;
}
