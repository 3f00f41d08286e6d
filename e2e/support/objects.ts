import { dump } from 'js-yaml';
import { unique, type Json } from './admin.js';
import { scratchFile } from './process.js';

/** `extra` replaces top-level fields, and adds to `metadata`. */
export function object(apiVersion: string, kind: string, name: string, namespace?: string, extra: Json = {}) {
  const metadata = { name, ...(namespace && { namespace }), ...extra.metadata };
  return { apiVersion, kind, ...extra, metadata } as Json;
}

const builder =
  (apiVersion: string, kind: string, defaults: (name: string) => object) =>
  (name: string, namespace?: string, extra: Json = {}) => {
    const fields: Json = defaults(name);
    const spec = fields.spec && { spec: { ...fields.spec, ...extra.spec } };
    return object(apiVersion, kind, name, namespace, { ...fields, ...extra, ...spec });
  };

const containers = () => [{ name: 'main', image: 'example.invalid/app:1' }];
const rbac = 'rbac.authorization.k8s.io/v1';
const rules = () => [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];

// For these, `extra.spec` adds to the default spec.
export const configMap = builder('v1', 'ConfigMap', () => ({ data: { key: 'value' } }));
export const secret = builder('v1', 'Secret', () => ({ stringData: { password: 'correct-horse' } }));
export const serviceAccount = builder('v1', 'ServiceAccount', () => ({}));
export const role = builder(rbac, 'Role', () => ({ rules: rules() }));
export const service = builder('v1', 'Service', (app) => ({
  spec: { clusterIP: 'None', selector: { app }, ports: [{ port: 80 }] },
}));
export const deployment = builder('apps/v1', 'Deployment', (app) => ({
  spec: {
    replicas: 0,
    selector: { matchLabels: { app } },
    template: { metadata: { labels: { app } }, spec: { containers: containers() } },
  },
}));
export const job = builder('batch/v1', 'Job', () => ({
  spec: { template: { spec: { restartPolicy: 'Never', containers: containers() } } },
}));

export const namespaceObject = (name: string, extra?: Json) => object('v1', 'Namespace', name, '', extra);
export const clusterRole = (name: string, extra?: Json) =>
  object(rbac, 'ClusterRole', name, '', { rules: rules(), ...extra });

/** Stands for an inventory's ledger in `admin.get` and the like. */
export const ledgerOf = (name: string, namespace: string) =>
  object('v1', 'ConfigMap', `inventory.${name}`, namespace);

/** A CRD in an API group of its own, and a builder for its instances. */
export function customKind({
  kind = 'Widget',
  scope = 'Namespaced',
  versions = ['v1'],
  group = `${unique('test')}.example.com`,
} = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = () => ({
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  });
  const crd = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, '', {
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: schema(),
        subresources: { status: {} },
      })),
    },
  });
  return { group, crd, instance: builder(`${group}/${versions[0]}`, kind, () => ({ spec: { size: 1 } })) };
}

/** `count` objects, a fifth each of five kinds, in turn. */
export function fiveKinds(count: number, namespace?: string) {
  const builders = [serviceAccount, configMap, secret, service, deployment];
  return Array.from({ length: count }, (_, index) =>
    builders[index % 5](`app-${Math.floor(index / 5)}`, namespace),
  );
}

export const toYaml = (objects: object[]) =>
  objects.map((item) => dump(item, { noRefs: true })).join('---\n');
export const manifestFile = (objects: object[]) => scratchFile('manifests.yaml', toYaml(objects));
