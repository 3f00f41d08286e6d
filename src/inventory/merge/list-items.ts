import { diffArrays } from 'diff';
import { toJson } from '../../manifest/json.js';
import { valueAt } from '../../manifest/object.js';

/** One item in two versions of a list. `index` is its place in the new list, or in the old one if it is removed. */
interface ItemPair {
  old?: unknown;
  next?: unknown;
  index: number;
}

/** The fields by which Kubernetes merges lists. The first that an item has identifies it. */
const NAMING_KEYS = ['mountPath', 'devicePath', 'name'];
const OTHER_KEYS = ['containerPort', 'port', 'key', 'ip', 'host', 'path', 'topologyKey', 'type'];
// The search is quadratic in this. Past it, the items are compared by position.
const MAX_EDITS = 1000;

const keyIn = (item: unknown, keys: readonly string[]): string | undefined =>
  keys.find((key) => valueAt(item, key) !== undefined);

function identify(item: unknown): string {
  const key = keyIn(item, [...NAMING_KEYS, ...OTHER_KEYS]);
  return key ? `${key}=${toJson(valueAt(item, key))}` : toJson(item);
}

/** Matches items by their keys, or by their values if they have none. An item that moves is removed and added. */
export function pairItems(before: readonly unknown[], after: readonly unknown[]): ItemPair[] {
  const runs = diffArrays(before.map(identify), after.map(identify), { maxEditLength: MAX_EDITS }) ?? [
    { removed: true, added: false, count: before.length },
    { removed: false, added: true, count: after.length },
  ];
  const pairs: ItemPair[] = [];
  let [from, to] = [0, 0];
  let justRemoved: ItemPair[] = [];
  for (const { removed, added, count } of runs) {
    const start = pairs.length;
    for (let at = 0; at < count; at++) {
      const replaced = added ? justRemoved[at] : undefined;
      if (removed) pairs.push({ old: before[from], index: from++ });
      else if (!added) pairs.push({ old: before[from++], next: after[to], index: to++ });
      // An argument or a rule in the place of another is an edit. A container of another name is not.
      else if (replaced && !keyIn(replaced.old, NAMING_KEYS))
        Object.assign(replaced, { next: after[to], index: to++ });
      else pairs.push({ next: after[to], index: to++ });
    }
    justRemoved = removed ? pairs.slice(start) : [];
  }
  return pairs;
}
