// For code that has no cluster to ask. A test compares this table with the discovery of a real server.
import { splitApiVersion } from '../manifest/identity.js';
import type { Resource } from './discovery.js';

/** By API version: `Kind,shortName`, after a `/` if the kind is cluster-scoped. */
const KINDS = {
  v1:
    'ConfigMap,cm Endpoints,ep Event,ev LimitRange,limits /Namespace,ns /Node,no PersistentVolumeClaim,pvc ' +
    '/PersistentVolume,pv Pod,po PodTemplate ReplicationController,rc ResourceQuota,quota Secret ' +
    'ServiceAccount,sa Service,svc',
  'admissionregistration.k8s.io/v1':
    '/MutatingWebhookConfiguration /ValidatingAdmissionPolicy /ValidatingAdmissionPolicyBinding ' +
    '/ValidatingWebhookConfiguration',
  'apiextensions.k8s.io/v1': '/CustomResourceDefinition,crd,crds',
  'apiregistration.k8s.io/v1': '/APIService',
  'apps/v1': 'ControllerRevision DaemonSet,ds Deployment,deploy ReplicaSet,rs StatefulSet,sts',
  'autoscaling/v2': 'HorizontalPodAutoscaler,hpa',
  'batch/v1': 'CronJob,cj Job',
  'certificates.k8s.io/v1': '/CertificateSigningRequest,csr',
  'coordination.k8s.io/v1': 'Lease',
  'discovery.k8s.io/v1': 'EndpointSlice',
  'events.k8s.io/v1': 'Event,ev',
  'flowcontrol.apiserver.k8s.io/v1': '/FlowSchema /PriorityLevelConfiguration',
  'networking.k8s.io/v1': '/IngressClass Ingress,ing /IPAddress,ip NetworkPolicy,netpol /ServiceCIDR',
  'node.k8s.io/v1': '/RuntimeClass',
  'policy/v1': 'PodDisruptionBudget,pdb',
  'rbac.authorization.k8s.io/v1': '/ClusterRoleBinding /ClusterRole RoleBinding Role',
  'resource.k8s.io/v1': '/DeviceClass ResourceClaim ResourceClaimTemplate /ResourceSlice',
  'scheduling.k8s.io/v1': '/PriorityClass,pc',
  'storage.k8s.io/v1':
    '/CSIDriver /CSINode CSIStorageCapacity /StorageClass,sc /VolumeAttachment /VolumeAttributesClass,vac',
};

export type KnownKind = Omit<Resource, 'verbs' | 'subresources'>;

/** With the plural that English gives it. */
export function knownKind(
  apiVersion: string,
  kind: string,
  namespaced: boolean,
  shortNames: string[] = [],
): KnownKind {
  const singular = kind.toLowerCase();
  const regular = `${singular.replace(/(?<=[^aeiou])y$/, 'ie').replace(/(s|x|ch|sh)$/, '$1e')}s`;
  const plural = kind === 'Endpoints' ? singular : regular;
  return {
    ...splitApiVersion(apiVersion),
    kind,
    plural,
    namespaced,
    aliases: [plural, singular, ...shortNames],
  };
}

/** The kinds that Kubernetes 1.34 stores with no feature gate. */
export const builtInKinds = (): KnownKind[] =>
  Object.entries(KINDS).flatMap(([apiVersion, words]) =>
    words.split(' ').map((word) => {
      const [kind = '', ...shortNames] = word.replace('/', '').split(',');
      return knownKind(apiVersion, kind, !word.startsWith('/'), shortNames);
    }),
  );

/** RBAC's name for a built-in kind in any of kubectl's spellings: `deployments.apps` for `Deployment`. */
export function builtInResourceFor(spelling: string): string | undefined {
  const [word = '', ...rest] = spelling.toLowerCase().split('.');
  const found = builtInKinds().find(
    ({ aliases, group, version }) =>
      aliases.includes(word) && ['', group, version, `${version}.${group}`].includes(rest.join('.')),
  );
  return found && found.plural + (found.group && `.${found.group}`);
}
