import type { Stored } from '../../../kube/resource.js';
import type { Identity } from '../../../manifest/identity.js';
import type { JsonObject, Manifest } from '../../../manifest/object.js';
import { withExplicitEmptyDirs, withoutShadowedEnv } from './pod-spec.js';
import { staysHeadless, withoutHeldAddresses } from './service.js';

/** Where a kind departs from what a server-side apply does in general. Its defaults are in `defaults.ts`. */
export interface Quirks {
  /** Adds to a manifest what we must own although it does not say so. */
  complete?: (manifest: Manifest) => Manifest;
  /** Leaves out of a request what the server would refuse and the object does not need. */
  trim?: (manifest: Manifest) => Manifest;
  /** A top-level field under which `managedFields` records the values of another. */
  alias?: { recorded: string; stored: string };
  /** The fields of `spec` that we never take from another manager. */
  neverTaken?: readonly string[];
  /** The fields of `spec` that may change, where the server refuses a change to any other as just "spec". */
  mutable?: readonly string[];
  /** A field of `spec` that only a new object is rid of. `why` is what the user is told. */
  sticky?: { field: string; stays: (stored: Stored, manifest: JsonObject) => boolean; why: string };
  /** A default in `spec` that can turn invalid and cannot be removed, and the value to send in its place. */
  staleDefault?: { field: string; value: string };
  /** The manifest to try a replacement with, while the live object still holds what it was allocated. */
  besideLive?: (manifest: Manifest, live: Stored) => Manifest;
  /** What deleting one costs, to follow "deletes the old one, ". */
  loss?: string;
  /** All the advice on replacing one, where that takes more than `loss`. */
  replacing?: (annotate: (value: string) => string) => string;
}

// An apply refuses a list that repeats a key, and kubectl does not. Charts often set a variable twice.
const HAS_PODS: Quirks = { trim: withoutShadowedEnv };
const STOPS_PODS: Quirks = { ...HAS_PODS, loss: 'which stops all its pods at once' };

/** By `group/Kind`. */
const QUIRKS: Record<string, Quirks> = {
  '/Secret': {
    // The server moves `stringData` into `data` after it has recorded who set what.
    alias: { recorded: 'stringData', stored: 'data' },
  },
  '/Service': {
    // The server carries the cluster IP over to any update that has none, even if it is `None`.
    sticky: {
      field: 'clusterIP',
      stays: staysHeadless,
      why: 'spec.clusterIP is immutable, so it is still headless although the manifest has dropped clusterIP: None',
    },
    // A headless Service with no selector is dual-stack by default, which a single-stack cluster refuses once it
    // has a selector. The server puts that policy back if it is only removed.
    staleDefault: { field: 'ipFamilyPolicy', value: 'SingleStack' },
    // A dry run refuses a node port or an address that is in use, even by the Service that is to be replaced.
    besideLive: withoutHeldAddresses,
    loss: 'which drops its connections and may change its addresses',
  },
  '/PersistentVolumeClaim': {
    // These tie a claim to its data, and the server refuses an apply that drops one.
    neverTaken: ['volumeName', 'storageClassName'],
    // Validation compares the rest of the spec as a whole.
    mutable: ['resources', 'volumeAttributesClassName'],
    loss: 'and its data is lost unless the reclaim policy of its volume is Retain',
  },
  '/PersistentVolume': {
    // Validation compares the volume's source as a whole.
    mutable: [
      ...['capacity', 'accessModes', 'claimRef', 'persistentVolumeReclaimPolicy', 'storageClassName'],
      ...['mountOptions', 'volumeAttributesClassName'],
    ],
    loss: 'which cuts its claim off, and its data is lost unless its reclaim policy is Retain',
  },
  'apps/StatefulSet': {
    ...HAS_PODS,
    // A volume with no source gets an `emptyDir` that nobody owns, so it stays when a later manifest names a
    // source. Older servers accept both in a StatefulSet, and then refuse its pods.
    complete: withExplicitEmptyDirs,
    // Validation compares the rest of the spec as a whole.
    mutable: [
      ...['replicas', 'ordinals', 'template', 'updateStrategy', 'revisionHistoryLimit', 'minReadySeconds'],
      'persistentVolumeClaimRetentionPolicy',
    ],
    // A new StatefulSet adopts the pods that match its selector, and finds its claims by name.
    replacing: (annotate) =>
      `To replace it and keep its pods and their claims as they are, ${annotate('orphan')}. ` +
      'With "true" all its pods restart, and its data is lost if its claim retention policy is Delete. ' +
      'Under a new name it starts with empty volumes',
  },
  'apps/Deployment': STOPS_PODS,
  'apps/DaemonSet': STOPS_PODS,
  'apps/ReplicaSet': HAS_PODS,
  'batch/CronJob': HAS_PODS,
  'batch/Job': { ...HAS_PODS, loss: 'with its pods, and the Job runs again' },
  '/Pod': { ...HAS_PODS, loss: 'which stops its containers and loses the data in its emptyDir volumes' },
  '/PodTemplate': HAS_PODS,
  '/ReplicationController': HAS_PODS,
  '/Namespace': { loss: 'with all that is in it' },
  'apiextensions.k8s.io/CustomResourceDefinition': { loss: 'with every object of its kind' },
};

export const quirksOf = ({ group, kind }: Pick<Identity, 'group' | 'kind'>): Quirks =>
  QUIRKS[`${group}/${kind}`] ?? {};

/** A manifest of the input as it is to be applied. */
export const completeManifest = (object: Identity, manifest: Manifest): Manifest =>
  quirksOf(object).complete?.(manifest) ?? manifest;
