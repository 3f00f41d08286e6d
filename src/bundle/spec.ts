// The types of crds/bundle.yaml. The API server fills in the defaults.
import type { InventoryId } from '../index.js';
import type { Condition } from '../operator/index.js';

export const BUNDLE = { apiVersion: 'kube-inventory.dev/v1alpha1', kind: 'Bundle' };

export interface Bundle {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    generation?: number;
    deletionTimestamp?: string;
    finalizers?: string[];
  };
  spec: BundleSpec;
  status?: { inventory?: InventoryId; revision?: string; conditions?: Condition[] };
}

export interface BundleSpec {
  /** Exactly one. */
  source: { inline?: string; configMap?: { name: string }; git?: GitSource; chart?: ChartSource };
  /** At most one. None means plain manifests. */
  render?: { kustomize?: object; helm?: HelmOptions; openshiftTemplate?: TemplateOptions };
  patches?: Patch[];
  targetNamespace?: string;
  dependsOn?: { name: string; namespace?: string }[];
  serviceAccountName: string;
  interval: string;
  wait?: boolean;
  prune: boolean;
  pruneFirst?: boolean;
  adopt: boolean;
  suspend: boolean;
  deletionPolicy: 'Delete' | 'Retain';
}

export interface GitSource {
  url: string;
  ref?: string;
  path?: string;
  secretName?: string;
}

export interface ChartSource {
  repository: string;
  name: string;
  version?: string;
  secretName?: string;
}

/** As in a kustomization. */
export interface Patch {
  patch: string;
  target?: Record<string, string>;
  options?: Record<string, boolean>;
}

export interface HelmOptions {
  values?: Record<string, unknown>;
  valuesFiles?: string[];
  valuesFrom?: { kind: 'ConfigMap' | 'Secret'; name: string; key?: string }[];
  lookup?: boolean;
  releaseName?: string;
  kubeVersion?: string;
  apiVersions?: string[];
}

export interface TemplateOptions {
  parameters?: Record<string, string>;
}

/** With no account, the members would be applied with the operator's own rights. */
export const accountOf = ({ spec }: Bundle): string => spec.serviceAccountName || 'default';

/** Undefined if the Bundle is no chart. */
export const helmOptionsOf = ({ spec }: Bundle): HelmOptions | undefined =>
  spec.render?.helm ?? (spec.source.chart && {});

export const releaseOf = ({ metadata, spec }: Bundle): { namespace: string; name: string } => ({
  namespace: spec.targetNamespace ?? metadata.namespace,
  name: spec.render?.helm?.releaseName ?? metadata.name,
});
