// The records of the tools that cannot be installed here, built from their formats.
import { createHash } from 'node:crypto';
import type { Json } from '../../support/admin.js';
import { configMap, object } from '../../support/objects.js';

export interface Listed {
  group: string;
  kind: string;
  namespace: string;
  name: string;
}

export const listedAs = ({ apiVersion, kind, metadata }: Json): Listed => ({
  group: apiVersion.includes('/') ? apiVersion.split('/')[0] : '',
  kind,
  namespace: metadata.namespace ?? '',
  name: metadata.name,
});

const md5 = (text: string) => createHash('md5').update(text).digest('hex');

const key = ({ group, kind, namespace, name }: Listed) =>
  `${namespace}_${name.replaceAll(':', '__')}_${group}_${kind}`;

export interface LegacyTool {
  /** The field manager that it writes as. */
  manager: string;
  /** Whether it lists its members, as opposed to finding them by label. */
  lists: boolean;
  /** The labels and annotations of a member of the record `old` in that namespace. */
  marks: (namespace: string, member: Listed) => Json;
  record: (namespace: string, members: Listed[]) => Json;
}

const owning = (namespace: string) => ({
  annotations: { 'config.k8s.io/owning-inventory': `id-${namespace}` },
});
const inventoryId = (namespace: string) => ({
  labels: { 'cli-utils.sigs.k8s.io/inventory-id': `id-${namespace}` },
});
const nanoseconds = (namespace: string) => `17${parseInt(md5(namespace).slice(0, 8), 16)}`.padEnd(19, '0');

export const tools = {
  'cli-utils': {
    manager: 'kubectl',
    lists: true,
    marks: owning,
    record: (namespace, members) =>
      configMap('old', namespace, {
        metadata: inventoryId(namespace),
        data: Object.fromEntries(members.map((member) => [key(member), ''])),
      }),
  },
  kpt: {
    manager: 'kubectl',
    lists: true,
    marks: owning,
    record: (namespace, resources) =>
      object('kpt.dev/v1alpha1', 'ResourceGroup', 'old', namespace, {
        metadata: inventoryId(namespace),
        spec: { resources },
      }),
  },
  flux: {
    manager: 'kustomize-controller',
    lists: true,
    marks: (namespace) => ({
      labels: {
        'kustomize.toolkit.fluxcd.io/name': 'old',
        'kustomize.toolkit.fluxcd.io/namespace': namespace,
      },
    }),
    record: (namespace, members) =>
      object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'old', namespace, {
        spec: { prune: true, interval: '10m', sourceRef: { kind: 'GitRepository', name: 'old' } },
        status: { inventory: { entries: members.map((member) => ({ id: key(member), v: 'v1' })) } },
      }),
  },
  argocd: {
    manager: 'argocd-controller',
    lists: true,
    marks: (destination, { group, kind, namespace, name }) => ({
      annotations: {
        'argocd.argoproj.io/tracking-id': `old:${group}/${kind}:${namespace || destination}/${name}`,
      },
    }),
    record: (namespace, members) =>
      object('argoproj.io/v1alpha1', 'Application', 'old', namespace, {
        metadata: { finalizers: ['resources-finalizer.argocd.argoproj.io'] },
        spec: {
          destination: { server: 'https://kubernetes.default.svc', namespace },
          syncPolicy: { automated: { prune: true } },
        },
        status: { resources: members.map((member) => ({ ...member, version: 'v1' })) },
      }),
  },
  kapp: {
    manager: 'kapp',
    lists: false,
    marks: (home, { group, kind, namespace, name }) => ({
      labels: { 'kapp.k14s.io/app': nanoseconds(home) },
      annotations: {
        'kapp.k14s.io/identity': `v1;${namespace}/${group}/${kind}/${name};${group && `${group}/`}v1`,
      },
    }),
    record: (namespace) =>
      configMap('old.apps.k14s.io', namespace, {
        data: { spec: JSON.stringify({ labelKey: 'kapp.k14s.io/app', labelValue: nanoseconds(namespace) }) },
      }),
  },
  eunomia: {
    manager: 'kubectl-client-side-apply',
    lists: false,
    marks: (namespace) => ({
      labels: {
        'gitopsconfig.eunomia.kohls.io/owner': `own.${md5(`${namespace} old\n`)}.own`,
      },
    }),
    record: (namespace) =>
      object('eunomia.kohls.io/v1alpha1', 'GitOpsConfig', 'old', namespace, {
        metadata: { finalizers: ['gitopsconfig.eunomia.kohls.io/finalizer'] },
      }),
  },
} satisfies Record<string, LegacyTool>;

export const recordCrds = [tools.kpt, tools.flux, tools.argocd, tools.eunomia].map((tool) => {
  const { apiVersion, kind } = tool.record('any', []);
  const [group, version] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, '', {
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  });
});

/** The object as that tool would have applied it. */
export const markedBy = (tool: LegacyTool, home: string, manifest: Json) => ({
  ...manifest,
  metadata: { ...manifest.metadata, ...tool.marks(home, listedAs(manifest)) },
});
