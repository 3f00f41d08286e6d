import type { Stored } from '../../../kube/resource.js';
import { LAST_APPLIED, MARKS, SHARED_MARKS } from '../../../manifest/annotations.js';
import { valueAt } from '../../../manifest/object.js';

/** Whether the cluster put a value there. It sees the value, the object that holds it, and the whole object. */
export type IsFilledIn = (value: unknown, parent: unknown, root: unknown) => boolean;

/** By field: its default, a test, or the same again for an object or for each item of a list. */
export interface FilledIn {
  [field: string]: string | number | boolean | null | IsFilledIn | FilledIn;
}

const isEmpty: IsFilledIn = (value) => JSON.stringify(value) === '{}';
const sameAs =
  (sibling: string): IsFilledIn =>
  (value, parent) =>
    value === valueAt(parent, sibling);

const isDefaultPullPolicy: IsFilledIn = (policy, container) => {
  const [, tag, digest] = /(?::([^:/@]+))?(@.*)?$/.exec(String(valueAt(container, 'image'))) ?? [];
  return policy === (tag === 'latest' || (!tag && !digest) ? 'Always' : 'IfNotPresent');
};

const ports = { protocol: 'TCP' };
const httpGet = { scheme: 'HTTP', path: '/' };
const fieldRef = { apiVersion: 'v1' };
const divisor = { fieldRef, resourceFieldRef: { divisor: '0' } };
const probe = { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };
const probes = { ...probe, httpGet, grpc: { service: '' } };
const container = {
  imagePullPolicy: isDefaultPullPolicy,
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
  resources: isEmpty,
  ports,
  env: { valueFrom: divisor },
  lifecycle: { postStart: { httpGet }, preStop: { httpGet } },
  ...{ livenessProbe: probes, readinessProbe: probes, startupProbe: probes },
};
const files = { defaultMode: 0o644 };
const claim = { metadata: { creationTimestamp: null }, spec: { volumeMode: 'Filesystem' } };

const podSpec: FilledIn = {
  containers: container,
  initContainers: container,
  dnsPolicy: 'ClusterFirst',
  restartPolicy: 'Always',
  schedulerName: 'default-scheduler',
  securityContext: isEmpty,
  serviceAccount: sameAs('serviceAccountName'),
  terminationGracePeriodSeconds: 30,
  enableServiceLinks: true,
  volumes: {
    ...{ configMap: files, secret: files, projected: files },
    downwardAPI: { ...files, items: divisor },
    hostPath: { type: '' },
    ephemeral: { volumeClaimTemplate: claim },
  },
};
const template = { metadata: { creationTimestamp: null }, spec: podSpec };
const workload = { template, replicas: 1, revisionHistoryLimit: 10 };
const jobSpec = {
  template,
  ...{ backoffLimit: 6, completionMode: 'NonIndexed', manualSelector: false, suspend: false },
  // With no `completions`, a Job that sets `parallelism` runs as a work queue.
  parallelism: (value: unknown, spec: unknown) => value === 1 && valueAt(spec, 'completions') !== undefined,
  completions: (value: unknown, spec: unknown) => value === 1 && valueAt(spec, 'parallelism') === 1,
  podReplacementPolicy: 'TerminatingOrFailed',
};
const webhooks = {
  ...{ failurePolicy: 'Fail', matchPolicy: 'Equivalent', reinvocationPolicy: 'Never', timeoutSeconds: 10 },
  ...{ namespaceSelector: isEmpty, objectSelector: isEmpty },
  clientConfig: { service: { port: 443 } },
  rules: { scope: '*' },
};

/** The API server's defaults for its own kinds, by `group/Kind`. It puts each back when a manifest has none. */
export const DEFAULTS: Record<string, FilledIn> = {
  '/Pod': { spec: { ...podSpec, priority: 0, preemptionPolicy: 'PreemptLowerPriority' } },
  '/PodTemplate': { template },
  '/ReplicationController': { spec: workload },
  '/Secret': { type: 'Opaque' },
  '/PersistentVolumeClaim': claim,
  '/PersistentVolume': { spec: { volumeMode: 'Filesystem', hostPath: { type: '' } } },
  '/Endpoints': { subsets: { ports } },
  '/Service': {
    spec: {
      ...{ type: 'ClusterIP', sessionAffinity: 'None', ipFamilyPolicy: 'SingleStack' },
      ...{ internalTrafficPolicy: 'Cluster', externalTrafficPolicy: 'Cluster' },
      allocateLoadBalancerNodePorts: true,
      ports: { ...ports, targetPort: sameAs('port') },
    },
  },
  'apps/ReplicaSet': { spec: workload },
  'apps/Deployment': {
    spec: {
      ...workload,
      progressDeadlineSeconds: 600,
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
    },
  },
  'apps/DaemonSet': {
    spec: {
      ...workload,
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
    },
  },
  'apps/StatefulSet': {
    spec: {
      ...workload,
      serviceName: '',
      podManagementPolicy: 'OrderedReady',
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0, maxUnavailable: 1 } },
      volumeClaimTemplates: {
        ...claim,
        ...{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', status: { phase: 'Pending' } },
      },
    },
  },
  'batch/Job': { spec: jobSpec },
  'batch/CronJob': {
    spec: {
      ...{ concurrencyPolicy: 'Allow', suspend: false },
      ...{ successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1 },
      jobTemplate: { metadata: { creationTimestamp: null }, spec: { template } },
    },
  },
  'networking.k8s.io/NetworkPolicy': { spec: { ingress: { ports }, egress: { ports } } },
  'scheduling.k8s.io/PriorityClass': { preemptionPolicy: 'PreemptLowerPriority' },
  'storage.k8s.io/StorageClass': { reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' },
  'admissionregistration.k8s.io/MutatingWebhookConfiguration': { webhooks },
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration': { webhooks },
  'apiregistration.k8s.io/APIService': { spec: { service: { port: 443 } } },
  'apiextensions.k8s.io/CustomResourceDefinition': {
    spec: {
      conversion: { strategy: 'None', webhook: { clientConfig: webhooks.clientConfig } },
      names: { listKind: (value, names) => value === `${String(valueAt(names, 'kind'))}List` },
    },
  },
};

const always: IsFilledIn = () => true;
const all = (...fields: string[]): FilledIn => Object.fromEntries(fields.map((field) => [field, always]));

const everyItem =
  (test: (item: unknown) => boolean): IsFilledIn =>
  (list) =>
    Array.isArray(list) && list.every(test);

const boundByController: IsFilledIn = (_value, _parent, root) =>
  valueAt(root, 'metadata', 'annotations', 'pv.kubernetes.io/bound-by-controller') !== undefined;

/** A port that the server picks has no manager, unless the object is older than its `managedFields`. */
const predatesManagers: IsFilledIn = (_value, _parent, root) =>
  (root as Stored).metadata.managedFields?.some(({ manager }) => manager === 'before-first-apply') ?? true;

const generatedSelector: IsFilledIn = (_value, _parent, root) => !valueAt(root, 'spec', 'manualSelector');
const JOB_LABELS = Object.fromEntries(
  ['controller-uid', 'job-name']
    .flatMap((label) => [label, `batch.kubernetes.io/${label}`])
    .map((label) => [label, generatedSelector]),
);

const RESTARTED = { template: { metadata: { annotations: all('kubectl.kubernetes.io/restartedAt') } } };
const VOLUME_METADATA = {
  finalizers: everyItem((name) => /^kubernetes\.io\/pvc?-protection$/.test(String(name))),
  annotations: all(
    ...['pv.kubernetes.io/bind-completed', 'pv.kubernetes.io/bound-by-controller'],
    ...['volume.kubernetes.io/selected-node', 'volume.kubernetes.io/storage-provisioner'],
    'volume.beta.kubernetes.io/storage-provisioner',
  ),
};

export const EVERY_KIND: FilledIn = {
  status: always,
  metadata: {
    ...all('uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'),
    ...all('generateName', 'deletionTimestamp', 'deletionGracePeriodSeconds'),
    annotations: all(...MARKS, ...SHARED_MARKS, LAST_APPLIED),
  },
};

/** What the API server, its admission plugins and the built-in controllers allocate or note down. */
export const ALLOCATED: Record<string, FilledIn> = {
  '/Namespace': { metadata: { labels: all('kubernetes.io/metadata.name') }, spec: all('finalizers') },
  '/Secret': { metadata: { annotations: all('kubernetes.io/service-account.uid') } },
  '/PersistentVolumeClaim': { metadata: VOLUME_METADATA, spec: { volumeName: boundByController } },
  '/PersistentVolume': { metadata: VOLUME_METADATA, spec: { claimRef: boundByController } },
  '/Service': {
    spec: {
      ...all('clusterIPs', 'ipFamilies', 'healthCheckNodePort'),
      clusterIP: (address) => address !== 'None',
      ports: { nodePort: predatesManagers },
    },
  },
  '/Pod': { spec: { nodeName: predatesManagers, ephemeralContainers: always } },
  'apps/Deployment': { metadata: { annotations: all('deployment.kubernetes.io/revision') }, spec: RESTARTED },
  'apps/StatefulSet': { spec: RESTARTED },
  'apps/DaemonSet': {
    metadata: { annotations: all('deprecated.daemonset.template.generation') },
    spec: RESTARTED,
  },
  'batch/Job': {
    metadata: { labels: JOB_LABELS },
    spec: { selector: generatedSelector, template: { metadata: { labels: JOB_LABELS } } },
  },
  'rbac.authorization.k8s.io/ClusterRole': {
    rules: (_rules, role) => valueAt(role, 'aggregationRule') !== undefined,
  },
};
