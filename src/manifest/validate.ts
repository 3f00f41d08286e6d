import { CREATE_ONLY, IGNORE_FIELDS, KEEP, ONCE, PATCH, RECREATE, SHARED } from './annotations.js';
import { describe, isDnsLabel, isObjectName } from './identity.js';
import { typeName, type Found } from './lists.js';
import { isJsonObject, valueAt, type JsonObject } from './object.js';

const SHOWN_PER_FIELD = 20;

/** Why an object has no usable apiVersion, kind or name. */
export function identityProblems({ apiVersion, kind, metadata }: JsonObject): string[] {
  const name = valueAt(metadata, 'name');
  return [
    textProblem('apiVersion', apiVersion, isApiVersion, 'must look like v1 or apps/v1'),
    textProblem('kind', kind, isKind, 'must be letters, digits and "-"'),
    !name && valueAt(metadata, 'generateName')
      ? 'metadata.name is missing; generateName would make a new object on every apply'
      : textProblem('metadata.name', name, isObjectName, 'may not be "." or "..", or contain "/" or "%"'),
  ].filter((problem) => problem !== undefined);
}

/** Why the rest of an object's metadata cannot be used. */
export function metadataProblems({ metadata }: JsonObject): string[] {
  if (!isJsonObject(metadata)) return [];
  const { namespace, labels, annotations } = metadata;
  const rule = 'must be at most 63 lower-case letters, digits and "-"';
  return [
    (namespace ?? '') === '' ? undefined : textProblem('metadata.namespace', namespace, isDnsLabel, rule),
    ...stringMapProblems('metadata.labels', labels),
    ...stringMapProblems('metadata.annotations', annotations),
    switchProblem(KEEP, valueAt(annotations, KEEP), 'on-prune', 'on-delete'),
    ...[ONCE, CREATE_ONLY, SHARED, PATCH].map((key) => switchProblem(key, valueAt(annotations, key))),
    switchProblem(RECREATE, valueAt(annotations, RECREATE), 'orphan'),
    ...pointerProblems(valueAt(annotations, IGNORE_FIELDS)),
  ].filter((problem) => problem !== undefined);
}

export function stringMapProblems(field: string, map: unknown): string[] {
  if (map === undefined || map === null) return [];
  if (!isJsonObject(map)) return [`${field} must be a mapping, found ${typeName(map)}`];
  return Object.entries(map)
    .filter(([, value]) => typeof value !== 'string' && value !== null)
    .slice(0, SHOWN_PER_FIELD)
    .map(([key, value]) => notText(`${field}[${JSON.stringify(key)}]`, value));
}

/** `file:line: Kind namespace/name: cause`, with as much of the identity as there is. */
export function problemAt({ object, origin }: Found, cause: string): string {
  const [kind, namespace, name] = [['kind'], ['metadata', 'namespace'], ['metadata', 'name']].map((path) => {
    const value = valueAt(object, ...path);
    return typeof value === 'string' ? JSON.stringify(value.slice(0, 253)).slice(1, -1) : '';
  });
  const subject = name ? describe({ kind: kind ?? '', namespace, name }).trim() : kind;
  return [origin, subject, cause].filter(Boolean).join(': ');
}

const isApiVersion = (text: string): boolean => /^([a-z\d][-a-z\d.]*\/)?[a-z\d][-a-z\d]*$/.test(text);
const isKind = (text: string): boolean => /^[a-z][-a-z\d]*$/i.test(text);

function notText(field: string, value: unknown): string {
  return `${field} must be a string, found ${typeName(value)}${typeof value === 'object' ? '' : '; quote it'}`;
}

function textProblem(
  field: string,
  value: unknown,
  isValid: (text: string) => boolean,
  rule: string,
): string | undefined {
  if ((value ?? '') === '') return `${field} is missing`;
  if (typeof value !== 'string') return notText(field, value);
  return isValid(value) ? undefined : `${field} ${rule}`;
}

/** `keep: "yes"` read as false would delete what its author meant to keep. */
function switchProblem(key: string, value: unknown, ...others: string[]): string | undefined {
  const malformed =
    value === null || (typeof value === 'string' && !['true', 'false', ...others].includes(value));
  return malformed
    ? `annotation ${key} must be "true" or "false"${others.map((word) => `, or "${word}"`).join('')}`
    : undefined;
}

function pointerProblems(value: unknown): string[] {
  if (typeof value !== 'string') return [];
  return value
    .split(',')
    .map((pointer) => pointer.trim())
    .flatMap((pointer) => {
      const subject = `annotation ${IGNORE_FIELDS}: ${JSON.stringify(pointer)}`;
      if (pointer === '') return [];
      if (!pointer.startsWith('/') || /\/(\/|$)|~(?![01])/.test(pointer)) {
        return [`${subject} is not a JSON pointer such as /spec/replicas`];
      }
      return /^\/(metadata$|(apiVersion|kind|metadata\/name(space)?)(\/|$))/.test(pointer)
        ? [`${subject} is part of the object's identity`]
        : [];
    })
    .slice(0, SHOWN_PER_FIELD);
}
