import type { Stored } from '../../kube/resource.js';
import { LAST_APPLIED, MARKS } from '../../manifest/annotations.js';
import type { Identity } from '../../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { DEFAULTS, type FilledIn, type IsFilledIn } from './defaults.js';
import { withoutSchemaDefaults } from './schema-defaults.js';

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

const EVERY_KIND: FilledIn = {
  status: always,
  metadata: {
    ...all('uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'),
    ...all('generateName', 'deletionTimestamp', 'deletionGracePeriodSeconds'),
    annotations: all(...MARKS, LAST_APPLIED),
  },
};

/** What the API server, its admission plugins and the built-in controllers allocate or note down. */
const ALLOCATED: Record<string, FilledIn> = {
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

/**
 * A live object without status, marks, defaults and allocated values. Whoever creates an object is recorded
 * as the manager of its defaults too, so `managedFields` alone cannot tell them from what a person wrote.
 * `schema` is a custom kind's.
 */
export function withoutFilledIn({ group, kind }: Identity, live: Stored, schema?: unknown): JsonObject {
  const tables = [EVERY_KIND, ALLOCATED[`${group}/${kind}`], DEFAULTS[`${group}/${kind}`]];
  return tables.reduce<unknown>(
    (value, table = {}) => strip(value, table, live),
    withoutSchemaDefaults(live, schema),
  ) as JsonObject;
}

function strip(value: unknown, table: FilledIn, root: Stored): unknown {
  if (Array.isArray(value)) return value.map((item) => strip(item, table, root));
  if (!isJsonObject(value)) return value;
  const pairs = Object.entries(value).flatMap(([field, child]): [string, unknown][] => {
    const rule = Object.hasOwn(table, field) ? table[field] : undefined;
    if (typeof rule === 'function') return rule(child, value, root) ? [] : [[field, child]];
    if (typeof rule !== 'object' || rule === null) return child === rule ? [] : [[field, child]];
    const left = strip(child, rule, root);
    return isJsonObject(left) && Object.keys(left).length === 0 ? [] : [[field, left]];
  });
  return Object.fromEntries(pairs);
}
