import { DEFAULT_SCHEMA, dump, Type, type DumpOptions } from 'js-yaml';
import type { ObjectId } from '../../inventory/result.js';
import { splitApiVersion } from '../../manifest/identity.js';
import { toJson } from '../../manifest/json.js';
import { isNumberToKubectl } from '../../manifest/scalars.js';
import type { Format } from '../flags.js';
import type { Column } from './table.js';
import { printable, printableLines } from './terminal.js';

/** The value as JSON or YAML, or undefined if the format is neither. */
export function formatData(value: object, format: Format): string | undefined {
  if (format === 'json') return `${printableLines(toJson(value, 2))}\n`;
  return format === 'yaml' ? toYaml(value) : undefined;
}

export function toYaml(value: unknown, { sortKeys = false } = {}): string {
  const text = dumpYaml(value, { sortKeys });
  // YAML lets bidi controls through, and an escape means one only inside double quotes. JSON is YAML too.
  return printableLines(text) === text ? text : `${printableLines(toJson(value, 2))}\n`;
}

/** YAML with no line folded and no alias. It is not yet safe for a terminal. */
export function dumpYaml(value: unknown, options: DumpOptions): string {
  const bigint = new Type('!bigint', {
    kind: 'scalar',
    // Whatever this matches is quoted. kubectl reads more as numbers than js-yaml does, such as 1_000.
    resolve: isNumberToKubectl,
    predicate: (data: unknown) => typeof data === 'bigint',
    represent: String,
  });
  const schema = DEFAULT_SCHEMA.extend({ implicit: [bigint] });
  return dump(value, { schema, lineWidth: -1, noRefs: true, quotingType: '"', ...options });
}

/** One `kind.group/name` a line, as kubectl prints and reads them. */
export function formatNames(objects: readonly ObjectId[]): string {
  return objects
    .map(({ apiVersion, kind, name }) => {
      const { group } = splitApiVersion(apiVersion);
      return `${printable(`${kind.toLowerCase()}${group && `.${group}`}/${name}`)}\n`;
    })
    .join('');
}

export const OBJECT_COLUMNS: Column<ObjectId>[] = [
  { title: 'KIND', text: ({ kind }) => kind },
  { title: 'NAMESPACE', text: ({ namespace }) => namespace },
  { title: 'NAME', text: ({ name }) => name },
];

export const WIDE_COLUMNS: Column<ObjectId>[] = [
  { title: 'APIVERSION', text: ({ apiVersion }) => apiVersion, wide: true },
  { title: 'UID', text: ({ uid }) => uid, wide: true },
];
