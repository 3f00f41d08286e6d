// Which fields a patch has added to an object, and the object without them.
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, omit } from '../../manifest/object.js';
import { childrenOf, isLeaf, isListItem, ownsNode, partAt, type FieldSet } from './field-set.js';

/** The fields of a set that `live` lacks, or that a patch has added `earlier`. A node that is new itself has ".". */
export function addedFields(set: FieldSet, live: unknown, earlier: FieldSet = {}): FieldSet {
  const added: FieldSet = {};
  for (const [key, child] of childrenOf(set)) {
    const part = partAt(live, key);
    const inner = addedFields(child, part, earlier[key]);
    if (part === undefined || ownsNode(earlier[key])) added[key] = isLeaf(inner) ? {} : { '.': {}, ...inner };
    else if (!isLeaf(inner)) added[key] = inner;
  }
  return added;
}

const isEmpty = (value: unknown): boolean =>
  value === undefined || (typeof value === 'object' && Object.keys(value ?? {}).length === 0);

/** The keys of a list item stay for as long as the item does. */
const withoutItemKeys = (key: string, item: FieldSet): FieldSet =>
  key.startsWith('k:')
    ? (omit(
        item,
        Object.keys(JSON.parse(key.slice(2)) as object).map((field) => `f:${field}`),
      ) as FieldSet)
    : item;

/**
 * A value without the `added` fields that none of the `others` owns. A map goes with its last field, and so with its
 * defaults: `written` is the value without those.
 */
export function withoutAdded(
  value: unknown,
  written: unknown,
  added: FieldSet,
  others: FieldSet = {},
): unknown {
  let left = value;
  for (const [key, child] of childrenOf(added)) {
    const [part, writtenPart, other] = [partAt(left, key), partAt(written, key), others[key]];
    if (part === undefined) continue;
    const inner = (of: unknown): unknown => withoutAdded(of, writtenPart, withoutItemKeys(key, child), other);
    const isWhole = isLeaf(child) || isListItem(key);
    const goes = ownsNode(child) && (isWhole ? !other : isEmpty(inner(other ? part : writtenPart)));
    if (Array.isArray(left))
      left = left.flatMap((item: unknown) => (item !== part ? [item] : goes ? [] : [inner(part)]));
    else if (isJsonObject(left)) left = omit({ ...left, [key.slice(2)]: goes ? undefined : inner(part) }, []);
  }
  return left;
}

/** The lists of a set that the server treats as one value, and that have lost an item. */
export function shortenedLists(set: FieldSet, before: unknown, after: unknown): FieldSet {
  const lists: FieldSet = {};
  for (const [key, child] of childrenOf(set)) {
    const [old, next] = [partAt(before, key), partAt(after, key)];
    const inner = shortenedLists(child, old, next);
    const isLost = (item: unknown): boolean => ![next].flat().some((one) => isDeepStrictEqual(one, item));
    if (!isLeaf(inner) || (isLeaf(child) && Array.isArray(old) && old.some(isLost))) lists[key] = inner;
  }
  return lists;
}

/** The parts of a value that a set names. */
export function onlyFields(value: unknown, set: FieldSet): unknown {
  if (isLeaf(set)) return value;
  const parts = childrenOf(set).map(([key, child]) => ({ key, child, part: partAt(value, key) }));
  const found = parts.filter(({ part }) => part !== undefined);
  if (!Array.isArray(value))
    return Object.fromEntries(found.map(({ key, child, part }) => [key.slice(2), onlyFields(part, child)]));
  return value.flatMap((item: unknown) =>
    found
      .filter(({ part }) => part === item)
      .map(({ key, child }) => {
        const fields = onlyFields(item, child);
        return key.startsWith('k:')
          ? { ...(JSON.parse(key.slice(2)) as object), ...(fields as object) }
          : fields;
      }),
  );
}
