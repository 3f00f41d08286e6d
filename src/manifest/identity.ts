/**
 * What makes two objects the same. The version is no part of it.
 * `group` is empty for the core API, and `namespace` for a cluster-scoped object.
 */
export interface Identity {
  group: string;
  kind: string;
  namespace: string;
  name: string;
}

export function keyOf({ group, kind, namespace, name }: Identity): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function apiVersionOf({ group, version }: { group: string; version: string }): string {
  return group ? `${group}/${version}` : version;
}

/** How messages name an object: `Deployment shop/api`. */
export function describe({
  kind,
  namespace,
  name,
}: {
  kind: string;
  namespace?: string;
  name: string;
}): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export const RBAC = 'rbac.authorization.k8s.io';

type GroupKind = Pick<Identity, 'group' | 'kind'>;

/** OpenShift's Project is a view of the Namespace of its name, and deleting either deletes both. */
export const isNamespace = ({ group, kind }: GroupKind): boolean =>
  (group === '' && kind === 'Namespace') || (group === 'project.openshift.io' && kind === 'Project');
export const isSecret = ({ group, kind }: GroupKind): boolean => group === '' && kind === 'Secret';
export const isStorage = ({ group, kind }: GroupKind): boolean =>
  group === '' && (kind === 'PersistentVolumeClaim' || kind === 'PersistentVolume');
export const isCrd = ({ group, kind }: GroupKind): boolean =>
  group === 'apiextensions.k8s.io' && kind === 'CustomResourceDefinition';

/** The loosest rule that any kind has for names, and the one that keeps a URL pointing at a single object. */
export function isObjectName(name: string): boolean {
  return name !== '' && name !== '.' && name !== '..' && !/[/%]|\p{Cs}/u.test(name);
}

export function isDnsLabel(name: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name);
}

export function isDnsSubdomain(name: string): boolean {
  return name.length <= 253 && name.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
}
