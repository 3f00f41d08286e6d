import type { Metadata } from '../../kube/resource.js';
import { KEEP } from '../../manifest/annotations.js';

/** The marker that forbids each way of deleting an object. */
export interface KeepMarkers {
  prune?: string;
  delete?: string;
}

const FLUX = 'kustomize.toolkit.fluxcd.io/';
const ARGO = 'argocd.argoproj.io/sync-options';
const MARKERS = Object.entries({
  [KEEP]: 'true',
  'helm.sh/resource-policy': 'keep',
  'cli-utils.sigs.k8s.io/on-remove': 'keep',
  'client.lifecycle.config.k8s.io/deletion': 'detach',
  [`${FLUX}prune`]: 'disabled',
  [`${FLUX}reconcile`]: 'disabled',
  [`${FLUX}ssa`]: 'Ignore',
  'action.timoni.sh/prune': 'disabled',
  'kapp.k14s.io/delete-strategy': 'orphan',
});

// Helm and Flux ignore case and spaces, and a marker that is read too strictly loses data.
const says = (text: string | undefined, word: string): boolean =>
  text?.trim().toLowerCase() === word.toLowerCase();

export function keepMarkers({
  annotations = {},
  labels = {},
}: Pick<Metadata, 'annotations' | 'labels'>): KeepMarkers {
  const marker = MARKERS.find(
    ([key, word]) => says(annotations[key], word) || (key.startsWith(FLUX) && says(labels[key], word)),
  );
  if (marker) return { prune: marker.join(': '), delete: marker.join(': ') };
  const options = annotations[ARGO]?.split(',');
  if (!options) return {};
  // With `confirm`, Argo CD deletes only once a person has approved.
  const argo = (verb: string): string | undefined =>
    [`${verb}=false`, `${verb}=confirm`]
      .filter((option) => options.some((text) => says(text, option)))
      .map((option) => `${ARGO}: ${option}`)[0];
  return { prune: argo('Prune'), delete: argo('Delete') };
}
