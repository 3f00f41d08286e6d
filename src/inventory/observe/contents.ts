import type { Catalog } from '../../kube/discovery.js';
import { isRefusal } from '../../kube/errors.js';
import { listIfServed } from '../../kube/list-served.js';
import type { Api } from '../../kube/read-many.js';
import { listAll, type Query } from '../../kube/reader.js';
import { refTo, type Endpoint, type Ref, type Stored } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { apiVersionOf, isNamespace, keyOf } from '../../manifest/identity.js';
import { conditionOf } from '../health/rules.js';
import { isControllerEndpoints, isNamespaceDefault, isTransient } from '../member/provenance.js';
import { liveOf } from './live.js';
import type { Contained, Contents } from './observed.js';
import { isExcused } from './unreadable.js';

/** Listing a kind in one Namespace costs about as much as this many items of a cluster-wide list. */
const ITEMS_PER_LIST = 50;

/**
 * By identity: what deleting each Namespace or CRD would take with it. `leaving` names the APIServices
 * that are deleted first, so that an outage of theirs hides nothing.
 */
export async function readContents(
  api: Api,
  containers: readonly Ref[],
  leaving: ReadonlySet<string>,
): Promise<Map<string, Contents>> {
  if (containers.length === 0) return new Map();
  const catalog = await api.discovery.refresh(api.client);
  const found = containers.map((ref): [Ref, Contents] => [ref, { objects: [], blindSpots: [] }]);
  const namespaces = new Map(
    found.flatMap(([ref, contents]) => (isNamespace(ref) ? [[ref.name, contents]] : [])),
  );
  if (namespaces.size > 0) await readNamespaces(api, catalog, namespaces, leaving);
  await api.client.each(
    found.filter(([ref]) => !isNamespace(ref)),
    async ([crd, contents]) => {
      const kind = catalog.stored().find(({ plural, group }) => `${plural}.${group}` === crd.name);
      contents.kind = kind?.kind;
      if (kind) await listInto(api, contents, kind, '');
      else if (conditionOf(await api.client.reader.get(crd, 'whole'), 'Established')?.status === 'True')
        contents.blindSpots.push('it serves no version');
    },
  );
  for (const [, { blindSpots }] of found) blindSpots.sort();
  // A Namespace and its Project have the same contents.
  return new Map(
    found.map(([ref, own]) => [keyOf(ref), (isNamespace(ref) && namespaces.get(ref.name)) || own]),
  );
}

/** By container: the objects of the kind that held it last time, if that very object is still among them. */
export async function readHolders(api: Api, entries: readonly Entry[]): Promise<Map<string, Contents>> {
  const held = new Map<string, Contents>();
  await api.client.each(entries, async (entry) => {
    const { heldBy } = entry;
    if (!heldBy) return;
    const contents: Contents = { objects: [], blindSpots: [] };
    await listInto(api, contents, heldBy, isNamespace(entry) ? entry.name : '');
    if (contents.objects.some(({ ref, live }) => keyOf(ref) === keyOf(heldBy) && !live.terminating))
      held.set(keyOf(entry), contents);
  });
  return held;
}

async function readNamespaces(
  api: Api,
  catalog: Catalog,
  namespaces: ReadonlyMap<string, Contents>,
  leaving: ReadonlySet<string>,
): Promise<void> {
  const stays = ({ group, version }: Pick<Endpoint, 'group' | 'version'>): boolean =>
    !leaving.has(`${version}.${group}`);
  const kinds = catalog.stored().filter((kind) => kind.namespaced && !isEvent(kind) && stays(kind));
  const unread = new Set<Endpoint>(kinds);
  await api.client.each(namespaces.size > 2 ? kinds : [], async (kind) => {
    const objects = await listEverywhere(api, kind, namespaces.size * ITEMS_PER_LIST);
    if (objects) unread.delete(kind);
    for (const object of objects ?? [])
      namespaces.get(object.metadata.namespace ?? '')?.objects.push(containedOf(kind, object));
  });
  const down = catalog.stale.filter(stays).map((stale) => `the API ${apiVersionOf(stale)} is unavailable`);
  const lists = [...namespaces].flatMap(([name, contents]) => {
    Object.assign(contents, {
      blindSpots: [...down],
      outage: down.length > 0,
      clusterWide: unread.size < kinds.length / 4,
    });
    return [...unread].map((kind) => () => listInto(api, contents, kind, name));
  });
  await api.client.each(lists, (list) => list());
}

/** Undefined if that is not allowed, or would cost more than a list in each Namespace. */
async function listEverywhere(
  { client }: Api,
  endpoint: Endpoint,
  most: number,
): Promise<Stored[] | undefined> {
  const objects: Stored[] = [];
  try {
    for await (const { items, remaining } of client.reader.pages({
      endpoint,
      namespace: '',
      depth: 'metadata',
    })) {
      if (remaining > most) return undefined;
      objects.push(...items);
    }
    return objects;
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}

async function listInto(api: Api, contents: Contents, endpoint: Endpoint, namespace: string): Promise<void> {
  const query: Query = { endpoint, namespace, depth: 'metadata' };
  try {
    const objects = namespace === '' ? listAll(api.client.reader, query) : listIfServed(api, query);
    for (const object of await objects) contents.objects.push(containedOf(endpoint, object));
  } catch (error) {
    if (!isRefusal(error)) throw error;
    if (isExcused(api.client, error)) return;
    contents.blindSpots.push(`${endpoint.plural} cannot be listed (${error.status.reason ?? error.code})`);
    contents.outage ||= ![403, 405].includes(error.code);
  }
}

function containedOf(endpoint: Endpoint, object: Stored): Contained {
  const ref = refTo(endpoint, object.metadata.namespace ?? '', object.metadata.name);
  const incidental =
    isNamespaceDefault(ref) || isTransient(ref) || isControllerEndpoints(ref, object.metadata);
  return { ref, live: liveOf(object, ref), incidental };
}

/** There may be thousands, and nobody keeps one. */
const isEvent = (kind: Endpoint): boolean => kind.kind === 'Event' && isTransient(kind);
