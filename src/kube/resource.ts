import { isObjectName, type Identity } from '../manifest/identity.js';

/** Where the objects of one kind are served. */
export interface Endpoint {
  group: string;
  version: string;
  kind: string;
  plural: string;
}

/** One object, and where it is served. */
export interface Ref extends Identity, Endpoint {}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFields {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  time?: string;
  subresource?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

/** An object as the server gives it. After a metadata read it has no other field. */
export interface Stored {
  metadata: Metadata;
  [field: string]: unknown;
}

export const CONFIG_MAPS: Endpoint = { group: '', version: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
export const SECRETS: Endpoint = { group: '', version: 'v1', kind: 'Secret', plural: 'secrets' };
export const NAMESPACES: Endpoint = { group: '', version: 'v1', kind: 'Namespace', plural: 'namespaces' };
export const CRDS: Endpoint = {
  group: 'apiextensions.k8s.io',
  version: 'v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
};

export function refTo({ group, version, kind, plural }: Endpoint, namespace: string, name: string): Ref {
  return { group, version, kind, plural, namespace, name };
}

/** An empty namespace means a cluster-scoped kind, or all namespaces. */
export function collectionPath({ group, version, plural }: Endpoint, namespace: string): string {
  const api = group ? ['apis', group, version] : ['api', version];
  return [...api, ...(namespace ? ['namespaces', namespace] : []), plural].map(segment).join('');
}

export function objectPath(ref: Ref): string {
  return collectionPath(ref, ref.namespace) + segment(ref.name);
}

function segment(name: string): string {
  // An empty name or `..` would turn the DELETE of one object into that of a collection.
  if (!isObjectName(name)) throw new Error(`${JSON.stringify(name)} cannot be part of an object's URL`);
  return `/${encodeURIComponent(name)}`;
}
