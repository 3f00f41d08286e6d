import { valueAt } from '../../manifest/object.js';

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
