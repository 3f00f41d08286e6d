import { dependenciesOf, type Dependency } from '../inventory/member/order-annotations.js';
import { finder } from '../inventory/plan/dependencies.js';
import type { Catalog } from '../kube/discovery.js';
import type { Entry } from '../ledger/entry.js';
import { DEPENDS_ON } from '../manifest/annotations.js';
import { describe, keyOf } from '../manifest/identity.js';
import { omit, type Manifest } from '../manifest/object.js';

export interface Exported {
  entry: Entry;
  manifest: Manifest;
}

/**
 * The manifests, less each dependency that an apply of them would refuse: on an object that is left out, and on or
 * of a hook, whose place in the order was given by its event.
 */
export function withinExport(
  exported: readonly Exported[],
  catalog: Catalog,
  warn: (message: string, entry: Entry) => void,
): Manifest[] {
  const entries = exported.map(({ entry }) => entry);
  const find = finder(entries, catalog);
  const hooks = new Set(entries.filter(({ hook }) => hook !== undefined).map(keyOf));
  return exported.map(({ entry, manifest }) => {
    const holds = (dependency: Dependency): boolean => {
      const [key] = find(dependency, entry.namespace);
      // kpt's annotation may name an object outside the input.
      if (key === undefined) return dependency.annotation !== DEPENDS_ON;
      return !hooks.has(key) && entry.hook === undefined;
    };
    const all = dependenciesOf(manifest.metadata.annotations);
    const dropped = all.filter((dependency) => !holds(dependency));
    if (dropped.length === 0) return manifest;
    const names = dropped.map(({ text }) => text).join(', ');
    warn(`${describe(entry)} is exported without its depends-on ${names}`, entry);

    const keys = dropped.map(({ annotation }) => annotation);
    const annotations = omit(manifest.metadata.annotations, keys) as Record<string, string>;
    for (const key of keys) {
      const kept = all.filter((each) => each.annotation === key && !dropped.includes(each));
      if (kept.length > 0) annotations[key] = kept.map(({ text }) => text).join(',');
    }
    const { annotations: written, ...metadata } = manifest.metadata;
    return {
      ...manifest,
      metadata: { ...metadata, ...(Object.keys(annotations).length > 0 && { annotations }) },
    };
  });
}
