import type { Client } from '../../kube/client.js';
import { isRefusal } from '../../kube/errors.js';
import { listAll, type Query } from '../../kube/reader.js';
import type { Endpoint, Stored } from '../../kube/resource.js';
import type { Identity } from '../../manifest/identity.js';

export const PODS: Endpoint = { group: '', version: 'v1', kind: 'Pod', plural: 'pods' };
export const CORE_EVENTS: Endpoint = { group: '', version: 'v1', kind: 'Event', plural: 'events' };
export const CLAIM_EVENTS = 'involvedObject.kind=PersistentVolumeClaim';

export const isClaim = ({ group, kind }: Identity): boolean =>
  group === '' && kind === 'PersistentVolumeClaim';

/** A member's pods and Events only add to what is known of it, so a refusal to list them gives none. */
export async function listIfAllowed(
  client: Client,
  query: Omit<Query, 'depth'> & Partial<Query>,
): Promise<Stored[]> {
  try {
    return await listAll(client.reader, { depth: 'whole', ...query });
  } catch (error) {
    if (isRefusal(error)) return [];
    throw error;
  }
}

/** Items by each of their keys. */
export function indexBy<T>(items: Iterable<T>, keysOf: (item: T) => readonly string[]): Map<string, T[]> {
  const index = new Map<string, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      const group = index.get(key);
      if (group) group.push(item);
      else index.set(key, [item]);
    }
  }
  return index;
}
