import { keyOf } from '../manifest/identity.js';
import { hasCode } from './errors.js';
import { groupBy, readMany, type Api } from './read-many.js';
import { refTo, type Ref, type Stored } from './resource.js';
import { poll, sleep } from './retry.js';
import { watchEvents } from './watch-events.js';

/** Gets an object's identity, and the whole object, or undefined if it is gone. */
type OnObject = (key: string, object: Stored | undefined) => void;

const WATCH_SECONDS = 30;

/**
 * Reports these objects, and each change to them, until the client's signal aborts. It takes one watch for
 * each kind, or for each kind and namespace, or polls, whichever the caller's rights allow.
 */
export async function followObjects(api: Api, refs: readonly Ref[], onObject: OnObject): Promise<void> {
  await Promise.all(
    groupBy(refs, ({ group, kind }) => `${group}/${kind}`).map((ofKind) => followKind(api, ofKind, onObject)),
  );
}

async function followKind(api: Api, refs: [Ref, ...Ref[]], onObject: OnObject): Promise<void> {
  const { client } = api;
  const { signal } = client.scope;
  const [endpoint] = refs;
  const namespaces = groupBy(refs, ({ namespace }) => namespace);
  const namespace = namespaces.length > 1 ? '' : endpoint.namespace;
  const read = async (): Promise<boolean> => {
    for (const [key, one] of await readMany(api, refs, 'whole', (object) => object))
      if (one.state !== 'unknown') onObject(key, one.state === 'live' ? one.object : undefined);
    return false;
  };
  const watch = async (): Promise<void> => {
    // A watch from before the read misses nothing that follows it.
    let resourceVersion = '';
    for await (const page of client.reader.pages({ endpoint, namespace, depth: 'metadata', limit: 1 })) {
      ({ resourceVersion } = page);
      break;
    }
    await read();
    for (;;) {
      for await (const { type, object } of watchEvents(
        client,
        { endpoint, namespace, depth: 'whole' },
        resourceVersion,
        WATCH_SECONDS,
      )) {
        const { metadata } = object;
        ({ resourceVersion } = metadata);
        if (type !== 'BOOKMARK')
          onObject(
            keyOf(refTo(endpoint, metadata.namespace ?? '', metadata.name)),
            type === 'DELETED' ? undefined : object,
          );
      }
      await sleep(100, signal);
    }
  };

  for (let failures = 0; ; failures++) {
    const error: unknown = await watch().catch((thrown: unknown) => thrown);
    signal.throwIfAborted();
    if (hasCode(error, 403, 405)) break;
    // A proxy may break every watch, so each failure is also a poll.
    await read();
    await sleep(Math.min(50 * 2 ** failures, 2000), signal);
  }
  if (namespaces.length > 1) await Promise.all(namespaces.map((local) => followKind(api, local, onObject)));
  else await poll(signal, read);
}
