import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import type { Json } from '../support/admin.js';

export interface Version {
  folder: string;
  /** Without the hooks. */
  objects: Json[];
  hooks: Json[];
}

const flatten = (document: Json): Json[] =>
  Array.isArray(document.items) ? document.items.flatMap(flatten) : [document];

export const isHook = ({ metadata }: Json) => metadata.annotations?.['helm.sh/hook'] !== undefined;

/** Read without the product's parser, which is among the things being checked. */
export function readVersion(folder: string, namespace: string): Version {
  const objects = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.(ya?ml|json)$/.test(file))
    .flatMap((file) => loadAll(readFileSync(join(folder, file), 'utf8'), null, { json: true }))
    .filter(Boolean)
    .flatMap(flatten)
    .map((object) => ({ ...object, metadata: { namespace, ...object.metadata } }));
  return { folder, objects: objects.filter((object) => !isHook(object)), hooks: objects.filter(isHook) };
}

/** For a live object or an entry. A manifest may name a namespace that its kind does not have. */
export function identity({ apiVersion, kind, metadata, ...entry }: Json): string {
  const { namespace, name } = metadata ?? entry;
  const group = apiVersion.includes('/') ? `.${apiVersion.split('/')[0]}` : '';
  return `${kind}${group} ${namespace ? `${namespace}/` : ''}${name}`;
}
