import type { Metadata } from '../../kube/resource.js';
import { CREATE_ONLY, KEEP, ONCE } from '../../manifest/annotations.js';

/** The marker that forbids each way of deleting an object. */
export interface KeepMarkers {
  prune?: string;
  delete?: string;
}

/** The marker that forbids updating an object. With `once`, it is not created again either. */
export interface UpdateMarker {
  as: 'once' | 'create-only';
  /** Names the marker, if it is another tool's. */
  message?: string;
}

type Marked = Pick<Metadata, 'annotations' | 'labels'>;
type Effect = keyof KeepMarkers | UpdateMarker['as'];

const FLUX = 'kustomize.toolkit.fluxcd.io/';
export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
const KEPT = ['prune', 'delete'] as const;
const HANDS_OFF = [...KEPT, 'once'] as const;

/** Each key, its value, and what it forbids. An empty value stands for any. */
const MARKERS: readonly (readonly [string, string, readonly Effect[]])[] = [
  [KEEP, 'true', KEPT],
  [KEEP, 'on-prune', ['prune']],
  [KEEP, 'on-delete', ['delete']],
  [ONCE, 'true', ['once']],
  [CREATE_ONLY, 'true', ['create-only']],
  ['helm.sh/resource-policy', 'keep', KEPT],
  ['cli-utils.sigs.k8s.io/on-remove', 'keep', KEPT],
  ['client.lifecycle.config.k8s.io/deletion', 'detach', KEPT],
  ['client.lifecycle.config.k8s.io/mutation', 'ignore', ['create-only']],
  [`${FLUX}prune`, 'disabled', KEPT],
  [`${FLUX}reconcile`, 'disabled', HANDS_OFF],
  [`${FLUX}ssa`, 'Ignore', HANDS_OFF],
  [`${FLUX}ssa`, 'IfNotPresent', ['create-only']],
  ['action.timoni.sh/prune', 'disabled', KEPT],
  ['action.timoni.sh/one-off', 'enabled', ['create-only']],
  ['kapp.k14s.io/delete-strategy', 'orphan', KEPT],
  ['kapp.k14s.io/update-strategy', 'skip', ['create-only']],
  ['kapp.k14s.io/noop', '', HANDS_OFF],
  ['kapp.k14s.io/exists', '', HANDS_OFF],
  // With `confirm`, Argo CD deletes only once a person has approved.
  [SYNC_OPTIONS, 'Prune=false', ['prune']],
  [SYNC_OPTIONS, 'Prune=confirm', ['prune']],
  [SYNC_OPTIONS, 'Delete=false', ['delete']],
  [SYNC_OPTIONS, 'Delete=confirm', ['delete']],
];

const KEYS = new Set(MARKERS.map(([key]) => key));
const hasMarkerKey = (map: object | undefined): boolean =>
  Object.keys(map ?? {}).some((key) => KEYS.has(key));

export interface Marker {
  field: keyof Marked;
  key: string;
  /** For messages. */
  text: string;
  effects: readonly Effect[];
}

// Helm and Flux ignore case and spaces, and a marker that is read too strictly loses data.
const says = (text: string | undefined, word: string): boolean =>
  text !== undefined &&
  (word === '' || text.split(',').some((part) => part.trim().toLowerCase() === word.toLowerCase()));

/** Every annotation or label, ours or another tool's, that says not to delete the object or not to write it. */
export function markersOf({ annotations, labels }: Marked): Marker[] {
  const found: Marker[] = [];
  // Most objects have none, and a run asks this of each several times.
  if (!hasMarkerKey(annotations) && !hasMarkerKey(labels)) return found;
  for (const [key, word, effects] of MARKERS) {
    const add = (field: Marker['field']): unknown =>
      found.push({ field, key, text: word ? `${key}: ${word}` : key, effects });
    if (says(annotations?.[key], word)) add('annotations');
    if (key.startsWith(FLUX) && says(labels?.[key], word)) add('labels');
  }
  return found;
}

const having = (markers: readonly Marker[], effect: Effect): string | undefined =>
  markers.find(({ effects }) => effects.includes(effect))?.text;

export function keepMarkers(metadata: Marked): KeepMarkers {
  const markers = markersOf(metadata);
  return markers.length > 0 ? { prune: having(markers, 'prune'), delete: having(markers, 'delete') } : {};
}

/** The value of our `keep` that adds `wanted` to what a live object has. Undefined if it lacks nothing. */
export function keepToAdd(has: KeepMarkers, wanted: KeepMarkers): string | undefined {
  if (KEPT.every((mode) => !wanted[mode] || has[mode])) return undefined;
  const [mode, other] = KEPT.filter((each) => wanted[each] ?? has[each]);
  return other ? 'true' : `on-${mode ?? ''}`;
}

export function updateMarker(markers: readonly Marker[]): UpdateMarker | undefined {
  const once = having(markers, 'once');
  const marker = once ?? having(markers, 'create-only');
  if (marker === undefined) return undefined;
  const isOurs = marker.startsWith(ONCE) || marker.startsWith(CREATE_ONLY);
  return { as: once ? 'once' : 'create-only', ...(!isOurs && { message: `it is marked ${marker}` }) };
}

/**
 * Why an apply must not update an object, by its manifest and the markers that others put on the live one.
 * `create-only: "false"` in the manifest overrules all but our own `once`.
 */
export function whyFrozen(manifest: Marked, live: readonly Marker[] = []): UpdateMarker | undefined {
  const markers = [...markersOf(manifest), ...live];
  const overruled = manifest.annotations?.[CREATE_ONLY] === 'false';
  return updateMarker(overruled ? markers.filter(({ key }) => key === ONCE) : markers);
}
