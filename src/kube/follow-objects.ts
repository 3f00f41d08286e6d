import { keyOf } from '../manifest/identity.js';
import { groupBy, readMany, type Api } from './read-many.js';
import { refTo, type Ref, type Stored } from './resource.js';
import { poll } from './retry.js';
import { isForbidden, watch } from './watch.js';

/** Gets an object's identity, and the whole object, or undefined if it is gone. */
type OnObject = (key: string, object: Stored | undefined) => void;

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
  const { signal } = api.client.scope;
  const [endpoint] = refs;
  const namespaces = groupBy(refs, ({ namespace }) => namespace);
  const namespace = namespaces.length > 1 ? '' : endpoint.namespace;
  const read = async (): Promise<boolean> => {
    for (const [key, one] of await readMany(api, refs, 'whole', (object) => object))
      if (one.state !== 'unknown') onObject(key, one.state === 'live' ? one.object : undefined);
    return false;
  };
  try {
    await watch(api, {
      ...{ group: endpoint.group, kind: endpoint.kind, namespace, depth: 'whole' },
      endpoint: { ...endpoint, namespaced: endpoint.namespace !== '' },
      onSync: read,
      onChange: (object, gone) => {
        const { namespace = '', name } = object.metadata;
        onObject(keyOf(refTo(endpoint, namespace, name)), gone ? undefined : object);
      },
      // A proxy may break every watch, so each failure is also a poll.
      onError: (error) => {
        if (isForbidden(error)) throw error;
        return read();
      },
    });
  } catch (error) {
    if (!isForbidden(error)) throw error;
  }
  signal.throwIfAborted();
  if (namespaces.length > 1) await Promise.all(namespaces.map((local) => followKind(api, local, onObject)));
  else await poll(signal, read);
}
