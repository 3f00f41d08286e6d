import { hasCode } from './errors.js';
import type { Api } from './read-many.js';
import { listAll, type Query, type Reader } from './reader.js';
import type { Stored } from './resource.js';
import { sleep } from './retry.js';

const LAG_ATTEMPTS = 6;

/**
 * The objects of a kind that discovery named, or none if it is no longer served. Discovery lags behind a CRD
 * that was just deleted, and only when it agrees does a 404 mean that the kind is gone.
 */
export async function listIfServed(
  { client, discovery }: Api,
  query: Query,
  reader: Reader = client.reader,
): Promise<Stored[]> {
  const { group, kind } = query.endpoint;
  for (let attempt = 1; ; attempt++) {
    try {
      return await listAll(reader, query);
    } catch (error) {
      if (!hasCode(error, 404) || attempt > LAG_ATTEMPTS) throw error;
    }
    await sleep(100 * attempt, client.scope.signal);
    const fresh = await discovery.refresh(client);
    if (!fresh.find(group, kind) && !fresh.outage(group)) return [];
  }
}
