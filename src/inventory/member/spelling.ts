import { refTo, type Endpoint, type Ref } from '../../kube/resource.js';
import type { Api } from '../../kube/read-many.js';
import { checkedNamespace, type InventoryId } from '../../ledger/format.js';
import { InputError } from '../../manifest/errors.js';
import { isObjectName, type Identity } from '../../manifest/identity.js';
import { shellWord } from '../../messages/shell.js';

export interface Spelling {
  kind: string;
  namespace: string | undefined;
  name: string;
}

export function parseSpelling(text: string): Spelling {
  const parts = text.split('/');
  const [kind = '', namespace] = parts.slice(0, -1);
  const name = parts.at(-1) ?? '';
  if (kind === '' || parts.length > 3 || !isObjectName(name)) {
    throw new InputError(`${JSON.stringify(text)} is not KIND/NAME or KIND/NAMESPACE/NAME`);
  }
  return { kind, namespace: namespace === undefined ? undefined : checkedNamespace(namespace), name };
}

export async function resolveSpelling(
  { client, discovery }: Api,
  text: string,
  fallback: string,
): Promise<Ref> {
  const { kind, namespace = fallback, name } = parseSpelling(text);
  const catalog = await discovery.catalog(client, (cached) => cached.spelled(kind) !== undefined);
  const resource = catalog.spelled(kind);
  if (!resource) throw new InputError(`${text}: the cluster serves no kind called ${JSON.stringify(kind)}`);
  return refTo(resource, resource.namespaced ? namespace : '', name);
}

/** The inverse of `resolveSpelling`, safe to paste into a shell. */
export function spell({ group, kind, namespace, name }: Identity, fallback: string): string {
  const where = namespace && namespace !== fallback ? `${namespace}/` : '';
  return shellWord(`${kind.toLowerCase()}${group && `.${group}`}/${where}${name}`);
}

/** The lower-case words that name a kind on a command line. `aliases` are those that discovery lists. */
export function kindSpellings(
  { group, version, kind, plural }: Endpoint,
  aliases: readonly string[] = [],
): string[] {
  return [kind.toLowerCase(), plural, ...aliases].flatMap((word) => [
    word,
    `${word}.${group}`,
    `${word}.${version}.${group}`,
  ]);
}

export function releaseCommand(id: InventoryId, member: Identity): string {
  return `inventory release ${id.name} ${spell(member, id.namespace)} -n ${id.namespace}`;
}
