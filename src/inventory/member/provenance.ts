import type { Metadata } from '../../kube/resource.js';
import type { Identity } from '../../manifest/identity.js';

const DEFAULTS = new Set([
  '/ServiceAccount/default',
  '/ConfigMap/kube-root-ca.crt',
  '/ConfigMap/openshift-service-ca.crt',
]);
const TRANSIENT = new Set(['/Event', 'events.k8s.io/Event', 'coordination.k8s.io/Lease']);

/** What the control plane puts in every namespace. */
export const isNamespaceDefault = ({ group, kind, name }: Identity): boolean =>
  DEFAULTS.has(`${group}/${kind}/${name}`);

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
