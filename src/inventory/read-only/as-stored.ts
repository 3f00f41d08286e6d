import { isDeepStrictEqual } from 'node:util';
import type { Identity } from '../../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { isCustom } from '../health/custom/custom.js';
import { childrenOf, isLeaf, partAt, type FieldSet } from '../merge/field-set.js';
import { pairItems } from '../merge/list-items.js';
import { isDefault, isOmitted, isSameQuantity } from './spellings.js';

/** One place in the live object. */
export interface Place {
  live: unknown;
  /** The same without what the server has filled in. */
  written: unknown;
  /** The fields of every manager. A leaf is owned whole. */
  owned: FieldSet | undefined;
  /** The fields that still hold what this very manifest has set. */
  settled: FieldSet | undefined;
}

/** An object that was merged here, with the live value wherever the server would come to that again. */
export function asStored(object: Identity, merged: unknown, root: Place): unknown {
  // The server decodes its own kinds into Go types, which drop empty values and respell quantities.
  const builtIn = !isCustom(object);

  function visit(value: unknown, place: Place, path: readonly string[]): unknown {
    const { live, written, owned, settled } = place;
    const isFilledIn = live !== undefined && (written === undefined || (builtIn && isDefault(path, live)));
    if (value === undefined) return isFilledIn || !owned ? live : undefined;
    // A list item with no other field than its key is a leaf too, and is the same either way.
    if (settled && isLeaf(settled)) return live;
    if (isDeepStrictEqual(value, live)) return live;
    if (builtIn && isOmitted(path, value)) return value === '' && isFilledIn ? live : undefined;
    if (builtIn && isSameQuantity(path, value, live)) return live;
    if (Array.isArray(value) && Array.isArray(live)) return visitItems(value, live, place, path);
    if (!isJsonObject(value) || !isJsonObject(live)) return value;
    const fields = Object.keys({ ...live, ...value }).map((field) => {
      const inner = within(place, `f:${field}`, valueAt(live, field), valueAt(written, field));
      return [field, visit(valueAt(value, field), inner, [...path, field])] as const;
    });
    return Object.fromEntries(fields.filter(([, child]) => child !== undefined)) satisfies JsonObject;
  }

  function visitItems(items: unknown[], live: unknown[], place: Place, path: readonly string[]): unknown[] {
    const keys = new Map(childrenOf(place.owned).map(([key]) => [partAt(live, key), key]));
    const written: unknown[] = Array.isArray(place.written) ? place.written : [];
    const twins = new Map(
      pairItems(live, items).flatMap((pair) => ('next' in pair ? [[pair.index, pair.old]] : [])),
    );
    return items.map((item, index) => {
      if (!isJsonObject(item)) return item;
      const beside = (twin: unknown): unknown =>
        visit(item, within(place, keys.get(twin) ?? '', twin, written[live.indexOf(twin)]), path);
      // An item with no key, such as a rule, is known only by having the same fields.
      const same = keys.size === 0 ? live.find((twin) => isDeepStrictEqual(beside(twin), twin)) : undefined;
      return same ?? (twins.get(index) === undefined ? item : beside(twins.get(index)));
    });
  }

  return visit(merged, root, []);
}

function within({ owned, settled }: Place, key: string, live: unknown, written: unknown): Place {
  return { live, written, owned: owned && isLeaf(owned) ? owned : owned?.[key], settled: settled?.[key] };
}
