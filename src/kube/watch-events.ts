import type { Client } from './client.js';
import { ApiError, type Status } from './errors.js';
import type { Query } from './reader.js';
import { METADATA_ONLY } from './request.js';
import { collectionPath, type Stored } from './resource.js';

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: Stored;
}

type Line = WatchEvent | { type: 'ERROR'; object: Status & { code?: number } };

/** The changes after `resourceVersion`, from one watch request, which the server ends after `seconds`. */
export async function* watchEvents(
  client: Client,
  { endpoint, namespace, depth, labelSelector, fieldSelector }: Query,
  resourceVersion: string,
  seconds: number,
  onOpen?: () => void,
): AsyncGenerator<WatchEvent> {
  const path = collectionPath(endpoint, namespace);
  const selectors = { labelSelector, fieldSelector };
  const query = {
    watch: 'true',
    allowWatchBookmarks: 'true',
    timeoutSeconds: seconds,
    resourceVersion,
    ...selectors,
  };
  const accept = depth === 'metadata' ? METADATA_ONLY : undefined;
  // A connection that stays silent past the server's own timeout is dead.
  const response = await client.stream({ method: 'GET', path, query, accept }, (seconds + 5) * 1000);
  onOpen?.();
  let partial = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = (partial + String(chunk)).split('\n');
    partial = lines.pop() ?? '';
    for (const line of lines) {
      const event = JSON.parse(line) as Line;
      if (event.type === 'ERROR') throw new ApiError(event.object.code ?? 500, event.object);
      yield event;
    }
  }
}
