import type { Metadata } from '../../kube/resource.js';
import { KEEP } from '../../manifest/annotations.js';
import type { Guard } from './guard.js';

/** The marker that forbids each way of deleting an object. */
export interface KeepMarkers {
  prune?: string;
  delete?: string;
}

const FLUX = 'kustomize.toolkit.fluxcd.io/prune';
const ARGO = 'argocd.argoproj.io/sync-options';
const MARKERS = Object.entries({
  [KEEP]: 'true',
  'helm.sh/resource-policy': 'keep',
  'cli-utils.sigs.k8s.io/on-remove': 'keep',
  'client.lifecycle.config.k8s.io/deletion': 'detach',
  [FLUX]: 'disabled',
  'action.timoni.sh/prune': 'disabled',
  'kapp.k14s.io/delete-strategy': 'orphan',
});

// Helm and Flux ignore case and spaces, and a marker that is read too strictly loses data.
const says = (text: string | undefined, word: string): boolean => text?.trim().toLowerCase() === word;

export function keepMarkers({
  annotations = {},
  labels = {},
}: Pick<Metadata, 'annotations' | 'labels'>): KeepMarkers {
  const marker = MARKERS.find(
    ([key, word]) => says(annotations[key], word) || (key === FLUX && says(labels[key], word)),
  );
  if (marker) return { prune: marker.join(': '), delete: marker.join(': ') };
  const options = annotations[ARGO]?.split(',') ?? [];
  const argo = (option: string): string | undefined =>
    options.some((text) => says(text, option.toLowerCase())) ? `${ARGO}: ${option}` : undefined;
  return { prune: argo('Prune=false'), delete: argo('Delete=false') };
}

export const keep: Guard = ({ live }, { mode }) => {
  const marker = live.keep[mode];
  return marker === undefined ? undefined : { reason: 'keep', message: `it is marked ${marker}` };
};
