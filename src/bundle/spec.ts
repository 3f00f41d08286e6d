// The types of crds/bundle.yaml. The API server fills in the defaults.

export interface Bundle {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; uid?: string; generation?: number };
  spec: BundleSpec;
}

export interface BundleSpec {
  /** Exactly one. */
  source: { inline?: string; configMap?: { name: string }; git?: GitSource };
  /** At most one. None means plain manifests. */
  render?: { kustomize?: object; helm?: HelmOptions; openshiftTemplate?: TemplateOptions };
  serviceAccountName: string;
  interval: string;
  prune: boolean;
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

export interface HelmOptions {
  values?: Record<string, unknown>;
  releaseName?: string;
  kubeVersion?: string;
  apiVersions?: string[];
}

export interface TemplateOptions {
  parameters?: Record<string, string>;
}
