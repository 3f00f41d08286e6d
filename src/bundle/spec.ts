// The types of crds/bundle.yaml. The API server fills in the defaults.
import type { InventoryId } from '../index.js';

export interface Bundle {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; uid: string; generation?: number };
  spec: BundleSpec;
  status?: { inventory?: InventoryId; revision?: string };
}

export interface BundleSpec {
  /** Exactly one. */
  source: { inline?: string; configMap?: { name: string }; git?: GitSource };
  /** At most one. None means plain manifests. */
  render?: { kustomize?: object; helm?: HelmOptions; openshiftTemplate?: TemplateOptions };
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
