import { apiVersionOf } from '../manifest/identity.js';
import type { Client } from './client.js';
import type { Resource } from './discovery.js';
import { hasCode } from './errors.js';
import type { Depth, Query } from './reader.js';
import type { Stored } from './resource.js';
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
  /** Empty for all. It is ignored for a cluster-scoped kind. */
  namespace: string;
  /** A `metadata` watch reports changes only, and lists nothing, so that it costs the same in any cluster. */
  depth: Depth;
  labelSelector?: string;
  /** At the start, and whenever changes may have been missed. A `whole` watch gives every object. */
  onSync(objects: Stored[]): void;
  onChange(object: Stored, gone: boolean): void;
  /** The watch tries again. */
  onError(error: unknown): void;
  /** `ended` is the server's regular end of a stream, after which the next one opens at once. */
  onStream?(state: StreamState): void;
}

export type StreamState = 'open' | 'ended' | 'broken';

interface Position {
  query: Query;
  resourceVersion: string;
}

/** The server ends each stream after this long, which is how a dead connection shows. */
const WATCH_SECONDS = 15;

export async function served({ client, discovery }: Api, { group, kind, version }: Kind): Promise<Resource> {
  const catalog = await discovery.catalog(client, (cached) => !!cached.find(group, kind, version));
  const resource = catalog.find(group, kind, version);
  if (resource) return resource;
  const api = version === undefined ? group : apiVersionOf({ group, version });
  throw new UnservedError(catalog.outage(group) ?? `the cluster does not serve ${kind} in ${api}`);
}

/** Follows a kind until the client's signal aborts, through any fault. It never rejects. */
export async function watch(api: Api, target: Watch): Promise<void> {
  const { signal } = api.client.scope;
  let position: Position | undefined;
  let misdirected = false;
  for (let brief = 0; ; brief++) {
    const startedAt = performance.now();
    let longestPauseMs = 2000;
    try {
      if (misdirected) await api.discovery.refresh(api.client);
      misdirected = false;
      position ??= await sync(api, target);
      await follow(api.client, target, position);
      target.onStream?.('ended');
    } catch (error) {
      target.onStream?.('broken');
      if (signal.aborted) return;
      misdirected = hasCode(error, 404);
      if (hasCode(error, 400, 404, 410)) position = undefined;
      if (hasCode(error, 403, 405) || error instanceof UnservedError) longestPauseMs = 60_000;
      if (!hasCode(error, 410)) target.onError(error);
    }
    if (performance.now() - startedAt > 5000) brief = 0;
    await sleep(Math.min(50 * (2 ** brief - 1), longestPauseMs), signal).catch(() => undefined);
  }
}

async function sync(api: Api, target: Watch): Promise<Position> {
  const { depth, labelSelector } = target;
  const endpoint = await served(api, target);
  const namespace = endpoint.namespaced ? target.namespace : '';
  const limit = depth === 'whole' ? undefined : 1;
  const objects: Stored[] = [];
  let resourceVersion = '';
  for await (const page of api.client.reader.pages({ endpoint, namespace, depth, labelSelector, limit })) {
    resourceVersion = page.resourceVersion;
    if (depth === 'metadata') break;
    // The items of a built-in kind's list do not say what they are.
    const type = { apiVersion: apiVersionOf(endpoint), kind: endpoint.kind };
    objects.push(...page.items.map((item) => ({ ...type, ...item })));
  }
  target.onSync(objects);
  return { query: { endpoint, namespace, depth, labelSelector }, resourceVersion };
}

async function follow(client: Client, target: Watch, position: Position): Promise<void> {
  const onOpen = (): void => target.onStream?.('open');
  const events = watchEvents(client, position.query, position.resourceVersion, WATCH_SECONDS, onOpen);
  for await (const { type, object } of events) {
    if (type !== 'BOOKMARK') target.onChange(object, type === 'DELETED');
    position.resourceVersion = object.metadata.resourceVersion;
  }
}
