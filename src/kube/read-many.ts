import { keyOf } from '../manifest/identity.js';
import { DEFAULT_CONCURRENCY, type Client } from './client.js';
import type { Catalog, Discovery, Resource } from './discovery.js';
import { ApiError, hasCode } from './errors.js';
import type { Depth } from './reader.js';
import { CRDS, refTo, type Ref, type Stored } from './resource.js';

/** What a read proved. `ref` is where the object is served now, which may be another version than was asked. */
export type ReadResult<T> =
  { state: 'live'; ref: Ref; object: T } | { state: 'absent' } | { state: 'unknown'; error: unknown };

export interface Api {
  client: Client;
  discovery: Discovery;
}

/** A kind that may have objects, but whose API cannot be asked. */
export class UnservedError extends Error {
  override readonly name: string = 'UnservedError';
}

/** Up to this many objects of a kind and namespace are read one by one, unless little else is known to be there. */
const FEW = 12;
/** The same for a set that has more objects than can be asked for at once. */
const FEW_OF_MANY = 4;
/** A GET costs about as much as this many items of a LIST. */
const ITEMS_PER_GET = 10;
const SMALLEST_PAGE = 100;

/**
 * Reads objects by kind and namespace, keyed by identity. The cost follows `refs`, not their neighbours.
 * `keep` reduces each object as it arrives, so that large sets fit in memory.
 */
export async function readMany<T>(
  { client, discovery }: Api,
  refs: Iterable<Ref>,
  depth: Depth,
  keep: (object: Stored, ref: Ref) => T,
): Promise<Map<string, ReadResult<T>>> {
  const reads = new Map<string, ReadResult<T>>();
  const note = (ref: Ref, object: Stored | undefined): void => {
    reads.set(keyOf(ref), object ? { state: 'live', ref, object: keep(object, ref) } : { state: 'absent' });
  };
  const fail = (batch: Ref[], error: unknown): void => {
    // These say nothing about one object: the whole run cannot go on.
    if (hasCode(error, 401) || !(error instanceof ApiError || error instanceof UnservedError)) throw error;
    for (const ref of batch) reads.set(keyOf(ref), { state: 'unknown', error });
  };

  const read = async (wanted: Ref[], catalog: Catalog): Promise<void> => {
    const unlisted: Ref[][] = [];
    const known: Ref[] = [];
    const few = wanted.length > DEFAULT_CONCURRENCY ? FEW_OF_MANY : FEW;
    const attempt = (batch: Batch, list: () => Promise<Ref[]>): Promise<void> =>
      list().then(
        (left) => void unlisted.push(left),
        (error: unknown) => fail(batch, error),
      );
    await client.each(groupBy(wanted, kindOf), (batch) =>
      attempt(batch, async () => {
        const resource = await servedAs(client, catalog, batch[0]);
        if (!resource) for (const ref of batch) note(ref, undefined);
        const served = resource ? batch.map((ref) => refTo(resource, ref.namespace, ref.name)) : [];
        const unread: Ref[] = [];
        for (const ref of served) (client.reader.knows?.(ref, depth) ? known : unread).push(ref);
        const spread = unread.length > FEW && new Set(unread.map(({ namespace }) => namespace)).size > 2;
        return spread ? readListed(client, unread, '', depth, note) : unread;
      }),
    );
    await client.each(
      groupBy(unlisted.splice(0).flat(), (ref) => `${kindOf(ref)}/${ref.namespace}`),
      (batch) =>
        attempt(batch, async () =>
          batch.length > few || fitOnePage(client, batch, depth)
            ? readListed(client, batch, batch[0].namespace, depth, note)
            : batch,
        ),
    );
    await client.each([...known, ...unlisted.flat()], (ref) =>
      client.reader.get(ref, depth).then(
        (object) => note(ref, object),
        (error: unknown) => fail([ref], error),
      ),
    );
  };

  const all = [...new Map([...refs].map((ref) => [keyOf(ref), ref])).values()];
  if (all.length === 0) return reads;
  await read(
    all,
    await discovery.catalog(client, (cached) => all.every((ref) => cached.find(ref.group, ref.kind))),
  );
  // A 404 that names no object means that the catalog is out of date.
  const misdirected = all.filter((ref) => {
    const read = reads.get(keyOf(ref));
    return read?.state === 'unknown' && hasCode(read.error, 404);
  });
  if (misdirected.length > 0) await read(misdirected, await discovery.refresh(client));
  return reads;
}

/** Whether several objects and all their neighbours are known to come in one short list. */
function fitOnePage({ reader }: Client, batch: Batch, depth: Depth): boolean {
  const count =
    batch.length > 1 && depth === 'metadata' ? reader.count?.(batch[0], batch[0].namespace) : undefined;
  return count !== undefined && count < SMALLEST_PAGE;
}

type Batch = [Ref, ...Ref[]];

const kindOf = ({ group, version, kind, namespace }: Ref): string =>
  `${group}/${version}/${kind}/${String(namespace !== '')}`;

export function groupBy<T>(items: Iterable<T>, nameOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const name = nameOf(item);
    if (!groups.get(name)?.push(item)) groups.set(name, [item]);
  }
  return [...groups.values()];
}

/** Where an object's kind is served now. Undefined if the kind is proven gone. */
async function servedAs(client: Client, catalog: Catalog, ref: Ref): Promise<Resource | undefined> {
  const resource = catalog.find(ref.group, ref.kind, ref.version) ?? catalog.find(ref.group, ref.kind);
  if (!resource) await proveKindGone(client, catalog, ref);
  else if (resource.namespaced !== (ref.namespace !== ''))
    throw new UnservedError(`${ref.kind} is ${resource.namespaced ? 'namespaced' : 'cluster-scoped'} now`);
  return resource;
}

/** Lists for as long as that is cheaper than GETs, and returns what is left for them. */
async function readListed(
  client: Client,
  batch: Ref[],
  namespace: string,
  depth: Depth,
  note: (ref: Ref, object: Stored | undefined) => void,
): Promise<Ref[]> {
  const [endpoint] = batch;
  if (!endpoint) return [];
  const unseen = new Map(batch.map((ref) => [`${ref.namespace}/${ref.name}`, ref]));
  const limit = Math.min(Math.max(3 * batch.length, SMALLEST_PAGE), 1000);
  try {
    for await (const page of client.reader.pages({ endpoint, namespace, depth, limit })) {
      for (const object of page.items) {
        const name = `${object.metadata.namespace ?? ''}/${object.metadata.name}`;
        const ref = unseen.get(name);
        if (ref) note(ref, object);
        unseen.delete(name);
      }
      if (page.remaining > unseen.size * ITEMS_PER_GET) return [...unseen.values()];
    }
  } catch (error) {
    // The caller may be allowed to get and not to list, and a list's token may expire.
    if (hasCode(error, 403, 405, 410)) return [...unseen.values()];
    throw error;
  }
  for (const ref of unseen.values()) note(ref, undefined);
  return [];
}

/** A CRD that serves no version looks like a missing one, while its instances still exist. */
async function proveKindGone(client: Client, catalog: Catalog, { group, kind, plural }: Ref): Promise<void> {
  const outage = catalog.outage(group);
  if (outage) throw new UnservedError(outage);
  // Whether a kind exists is no secret, and an operator's tenant may have no right to ask.
  if (await client.with({ as: undefined }).reader.get(refTo(CRDS, '', `${plural}.${group}`), 'metadata')) {
    throw new UnservedError(`the CRD ${plural}.${group} exists, but no version of ${kind} is served`);
  }
}
