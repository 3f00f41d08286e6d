// Builds what a run would have observed, so that plans and guards are tested as the pure functions they are.
import { ownerMark } from '../../src/inventory/member/mark.js';
import { liveOf } from '../../src/inventory/observe/live.js';
import { nothingObserved } from '../../src/inventory/observe/observed.js';
import { planPrunes } from '../../src/inventory/plan/prune.js';
import { digest } from '../../src/manifest/digest.js';
import { apiVersionOf, keyOf } from '../../src/manifest/identity.js';

export const id = { namespace: 'home', name: 'web' };

const ref =
  (group, kind, plural) =>
  (name, namespace = '') => ({ group, version: 'v1', kind, plural, namespace, name });
export const namespace = ref('', 'Namespace', 'namespaces');
export const crd = ref('apiextensions.k8s.io', 'CustomResourceDefinition', 'customresourcedefinitions');
export const configMap = (name, ns = 'shop') => ref('', 'ConfigMap', 'configmaps')(name, ns);
export const widget = (name, ns = 'shop') => ref('example.com', 'Widget', 'widgets')(name, ns);
export const kind = (group, name) => ref(group, name, `${name.toLowerCase()}s`)(name.toLowerCase());

export const uidOf = (object) => `uid of ${keyOf(object)}`;
export const entryOf = (object, more = {}) => ({ ...object, uid: uidOf(object), ...more });
export const marked = (object, by = id) => ({ 'kube-inventory.dev/owner': ownerMark(by, object) });
export const ownedBy = (...owners) => ({
  ownerReferences: owners.map((owner) => ({
    apiVersion: 'v1',
    kind: owner.kind,
    name: owner.name,
    uid: uidOf(owner),
  })),
});
export const kept = { annotations: { 'kube-inventory.dev/keep': 'true' } };

export const live = (object, metadata = {}) =>
  liveOf({ metadata: { name: object.name, uid: uidOf(object), resourceVersion: '7', ...metadata } }, object);

export function wantedOf(object, metadata = {}) {
  const manifest = {
    apiVersion: apiVersionOf(object),
    kind: object.kind,
    metadata: { name: object.name, ...metadata },
  };
  return { ref: object, manifest, digest: digest(manifest), origin: 'app.yaml:1' };
}

/** Each of `objects` is [ref, metadata], or [ref, 'absent' | Error]. */
export function viewOf(objects) {
  const view = nothingObserved(id);
  for (const [object, metadata] of objects) {
    if (metadata === 'absent') view.reads.set(keyOf(object), { state: 'absent' });
    else if (metadata instanceof Error) view.reads.set(keyOf(object), { state: 'unknown', error: metadata });
    else {
      const seen = live(object, metadata);
      view.reads.set(keyOf(object), { state: 'live', ref: object, object: seen });
      view.ownersByUid.set(seen.uid, seen.owners);
    }
  }
  return view;
}

export function inside(view, container, objects, blindSpots = []) {
  const seen = objects.map(([object, metadata, incidental = false]) => ({
    ref: object,
    live: live(object, metadata),
    incidental,
  }));
  view.contents.set(keyOf(container), { objects: seen, blindSpots });
  for (const occupant of seen) view.ownersByUid.set(occupant.live.uid, occupant.live.owners);
  return view;
}

export function drops(view, dropped, { wanted = [], ...more } = {}) {
  const entries = dropped.map((object) => ('uid' in object ? object : entryOf(object)));
  return planPrunes({
    observed: view,
    entries: new Map(entries.map((entry) => [keyOf(entry), entry])),
    dropped: entries,
    wanted: wanted.map((object) => ('ref' in object ? object : wantedOf(object))),
    wantedUids: new Set(),
    stuck: new Map(),
    mode: 'prune',
    deleteContents: false,
    ...more,
  });
}

export const verdicts = (steps) =>
  steps.map(({ change }) => [change.action, change.reason].filter(Boolean).join(' '));
