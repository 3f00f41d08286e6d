import { isDeepStrictEqual } from 'node:util';
import { isMark, LAST_APPLIED } from '../../manifest/annotations.js';
import { isSecret, type Identity } from '../../manifest/identity.js';
import { isJsonObject, omit, valueAt, type JsonObject } from '../../manifest/object.js';
import type { FieldChange } from '../result.js';
import { withSides } from '../sides.js';
import { pairItems } from './list-items.js';

const SERVER_SET = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields'];

/** How an object differs from the live one, if any, leaving out what the server and the marks add. */
export function fieldChanges(
  object: Identity,
  live: JsonObject | undefined,
  applied: JsonObject,
): FieldChange[] {
  const [before, after] = [live && visible(live), visible(applied)];
  const shown = isSecret(object)
    ? { before: before && masked(before, after, 'old'), after: masked(after, before, 'new') }
    : { before, after };
  return withSides(compare(shown.before, shown.after, ''), shown);
}

function visible({ status, metadata, ...rest }: JsonObject): JsonObject {
  const { annotations, ...others } = omit(metadata, SERVER_SET);
  const theirs = omit(annotations, [...Object.keys(annotations ?? {}).filter(isMark), LAST_APPLIED]);
  return { ...rest, metadata: { ...others, ...(Object.keys(theirs).length > 0 && { annotations: theirs }) } };
}

/** Annotations are hidden too: other tools keep a copy of the whole manifest in one. */
function masked(secret: JsonObject, other: JsonObject | undefined, side: string): JsonObject {
  const hide = (...path: string[]): JsonObject | undefined => {
    const values = valueAt(secret, ...path);
    const mask = ([key, value]: [string, unknown]): [string, string] => {
      const twin = valueAt(other, ...path, key);
      return [key, twin === undefined || twin === value ? '***' : `*** (${side})`];
    };
    return isJsonObject(values) ? Object.fromEntries(Object.entries(values).map(mask)) : undefined;
  };
  const metadata = omit({ ...omit(secret.metadata, []), annotations: hide('metadata', 'annotations') }, []);
  // Only the fields known to hold no value pass: a manifest that the server has not seen may have any.
  const { apiVersion, kind, type, immutable } = secret;
  return omit({ apiVersion, kind, metadata, type, immutable, data: hide('data') }, []);
}

function compare(before: unknown, after: unknown, path: string): FieldChange[] {
  if (isDeepStrictEqual(before, after)) return [];
  const segment = (key: string | number): string =>
    `${path}/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`;
  if (isJsonObject(before) && isJsonObject(after)) {
    const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
    return keys.flatMap((key) => compare(valueAt(before, key), valueAt(after, key), segment(key)));
  }
  if (Array.isArray(before) && Array.isArray(after)) {
    return pairItems(before, after).flatMap(({ old, next, index }) => compare(old, next, segment(index)));
  }
  return [{ path, ...(before !== undefined && { before }), ...(after !== undefined && { after }) }];
}
