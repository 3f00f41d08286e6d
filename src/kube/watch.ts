import { apiVersionOf } from '../manifest/identity.js';
import { backoffMs } from './backoff.js';
import type { Resource } from './discovery.js';
import { ApiError, hasCode } from './errors.js';
import type { Depth, Query } from './reader.js';
import type { Endpoint, Stored } from './resource.js';
import { sleep } from './retry.js';
import { UnservedError, type Api } from './read-many.js';
import { watchEvents } from './watch-events.js';

export interface Kind {
  group: string;
  kind: string;
  /** The preferred one if absent. */
  version?: string;
}

export interface Watch extends Kind {
  /** Where the kind is served. Discovery is asked if it is absent. */
  endpoint?: Endpoint & Pick<Resource, 'namespaced'>;
  /** Empty for all. It is ignored for a cluster-scoped kind. */
  namespace: string;
  depth: Depth;
  labelSelector?: string;
  /** Give `onSync` every object. Without this or `list`, a watch costs the same in a cluster of any size. */
  listsAll?: boolean;
  /** Makes the list that comes before `onSync`, for a caller that keeps only some of it. Gives its version. */
  list?(query: Query): Promise<string>;
  /** At the start, and whenever changes may have been missed. */
  onSync(objects: Stored[]): unknown;
  onChange(object: Stored, gone: boolean, change: ChangeType): void;
  /** The watch tries again, unless this throws. */
  onError(error: unknown): unknown;
  /** `ended` is the end of a list, or the server's regular end of a stream. The next stream opens at once. */
  onStream?(state: StreamState): void;
}

export type ChangeType = 'ADDED' | 'MODIFIED' | 'DELETED';

export type StreamState = 'open' | 'ended' | 'broken';

interface Position {
  query: Query;
  resourceVersion: string;
  /** When to list again, on the monotonic clock. */
  relistAt: number;
  /** A stream was cut since the last list. */
  interrupted?: boolean;
}

/** The server ends each stream after this long, which is how a dead connection shows. */
const STREAM_MS = 15_000;
const RELIST_MS = 10 * 60_000;

export async function served({ client, discovery }: Api, { group, kind, version }: Kind): Promise<Resource> {
  const catalog = await discovery.catalog(client, (cached) => !!cached.find(group, kind, version));
  const resource = catalog.find(group, kind, version);
  if (resource) return resource;
  const api = version === undefined ? group : apiVersionOf({ group, version });
  throw new UnservedError(catalog.outage(group) ?? `the cluster does not serve ${kind} in ${api}`);
}

/**
 * Follows a kind until the client's signal aborts, through any fault. It rejects only with what `onError` throws.
 *
 * After etcd is restored from a backup, the server accepts a watch from a version that it has not reached yet, and
 * stays silent. So a version is not trusted for good. The kind is listed again at once after an error or an older
 * version, soon after a stream was cut, and every ten minutes.
 */
export async function watch(api: Api, target: Watch): Promise<void> {
  const { signal } = api.client.scope;
  let position: Position | undefined;
  let misdirected = false;
  const isStopped = (): boolean => signal.aborted;
  for (let briefStreams = 0; !isStopped(); briefStreams++) {
    const startedAt = performance.now();
    let longestMs = 2000;
    try {
      if (misdirected) await api.discovery.refresh(api.client);
      misdirected = false;
      if (!position || startedAt >= position.relistAt) position = await list(api, target, position);
      await stream(api, target, position);
      target.onStream?.('ended');
      if (performance.now() - startedAt < STREAM_MS - 1000) interrupt(position);
    } catch (error) {
      target.onStream?.('broken');
      if (isStopped()) return;
      misdirected = hasCode(error, 404);
      if (isForbidden(error) || error instanceof UnservedError) longestMs = 60_000;
      else if (error instanceof ApiError && !hasCode(error, 401, 429)) position = undefined;
      else if (position) interrupt(position);
      if (!hasCode(error, 410)) await target.onError(error);
    }
    if (performance.now() - startedAt > 5000) briefStreams = 0;
    const pauseMs = briefStreams === 0 ? 0 : backoffMs({ firstMs: 50, longestMs }, briefStreams - 1);
    await sleep(pauseMs, signal).catch(() => undefined);
  }
}

/** The caller may not list or watch the kind, or nobody may. */
export const isForbidden = (error: unknown): boolean => hasCode(error, 403, 405);

/** Most cuts are the network's, so the watch goes on from its version first. Many cuts in a row cause one list. */
function interrupt(position: Position): void {
  position.interrupted = true;
  position.relistAt = Math.min(position.relistAt, performance.now() + STREAM_MS - 1000);
}

/** The API server's versions are etcd's revisions. Another server's may be no numbers, and are never older. */
export const isOlder = (version: string, than: string): boolean => Number(version) < Number(than);

async function list(api: Api, target: Watch, last: Position | undefined): Promise<Position> {
  const { depth, labelSelector, listsAll } = target;
  const endpoint = target.endpoint ?? (await served(api, target));
  const query = { endpoint, namespace: endpoint.namespaced ? target.namespace : '', depth, labelSelector };
  const { reader } = api.client;
  const versionNow = async (): Promise<string> => {
    for await (const page of reader.pages({ ...query, depth: 'metadata', limit: 1 }))
      return page.resourceVersion;
    return '';
  };
  // Reading a caller's objects again is too costly to do for no reason.
  if (!listsAll && last && !last.interrupted && !isOlder(await versionNow(), last.resourceVersion))
    return { ...last, relistAt: performance.now() + RELIST_MS };

  const objects: Stored[] = [];
  let resourceVersion = '';
  if (!listsAll) resourceVersion = await (target.list?.(query) ?? versionNow());
  else
    for await (const page of reader.pages(query)) {
      ({ resourceVersion } = page);
      // The items of a built-in kind's list do not say what they are.
      const type = { apiVersion: apiVersionOf(endpoint), kind: endpoint.kind };
      objects.push(...page.items.map((item) => ({ ...type, ...item })));
    }
  target.onStream?.('ended');
  await target.onSync(objects);
  return { query, resourceVersion, relistAt: performance.now() + RELIST_MS };
}

async function stream({ client }: Api, target: Watch, position: Position): Promise<void> {
  const onOpen = (): void => target.onStream?.('open');
  const events = watchEvents(client, position.query, position.resourceVersion, STREAM_MS / 1000, onOpen);
  for await (const { type, object } of events) {
    const { resourceVersion } = object.metadata;
    if (isOlder(resourceVersion, position.resourceVersion)) {
      // A server's cache may lag behind the list, and its bookmark then says no more than that.
      if (type === 'BOOKMARK') continue;
      throw new ApiError(410, { message: 'the resource version went back' });
    }
    if (type !== 'BOOKMARK') target.onChange(object, type === 'DELETED', type);
    position.resourceVersion = resourceVersion;
  }
}
