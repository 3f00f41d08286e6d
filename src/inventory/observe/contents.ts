import type { Catalog } from '../../kube/discovery.js';
import { hasCode, isRefusal } from '../../kube/errors.js';
import { listAll } from '../../kube/reader.js';
import { refTo, type Endpoint, type Ref } from '../../kube/resource.js';
import { sleep } from '../../kube/retry.js';
import type { Api } from '../../kube/read-many.js';
import { apiVersionOf, isNamespace } from '../../manifest/identity.js';
import { conditionOf } from '../health/rules.js';
import { isControllerEndpoints, isNamespaceDefault, isTransient } from '../member/provenance.js';
import { liveOf } from './live.js';
import type { Contents } from './observed.js';

const LAG_ATTEMPTS = 6;

/**
 * What deleting a Namespace or CRD would take with it. `catalog` must be fresh. `leaving` names the
 * APIServices that are deleted first, so that an outage of theirs hides nothing.
 */
export async function contentsOf(
  { client, discovery }: Api,
  catalog: Catalog,
  container: Ref,
  leaving: ReadonlySet<string>,
): Promise<Contents> {
  const contents: Contents = { objects: [], blindSpots: [] };
  const read = async (endpoint: Endpoint, namespace: string, attempt: number = 1): Promise<void> => {
    try {
      for (const object of await listAll(client.reader, { endpoint, namespace, depth: 'metadata' })) {
        const ref = refTo(endpoint, object.metadata.namespace ?? '', object.metadata.name);
        const incidental =
          isNamespaceDefault(ref) || isTransient(ref) || isControllerEndpoints(ref, object.metadata);
        contents.objects.push({ ref, live: liveOf(object, ref), incidental });
      }
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // Discovery lags behind a CRD that was just deleted. Only when it agrees is the kind gone.
      if (hasCode(error, 404) && namespace !== '' && attempt <= LAG_ATTEMPTS) {
        await sleep(100 * attempt, client.scope.signal);
        const fresh = await discovery.refresh(client);
        if (!fresh.find(endpoint.group, endpoint.kind) && !fresh.outage(endpoint.group)) return;
        return read(endpoint, namespace, attempt + 1);
      }
      contents.blindSpots.push(`${endpoint.plural} cannot be listed (${error.status.reason ?? error.code})`);
    }
  };

  if (isNamespace(container)) {
    const stays = ({ group, version }: Pick<Endpoint, 'group' | 'version'>): boolean =>
      !leaving.has(`${version}.${group}`);
    for (const api of catalog.stale.filter(stays))
      contents.blindSpots.push(`the API ${apiVersionOf(api)} is unavailable`);
    const kinds = catalog.stored().filter((kind) => kind.namespaced && !isEvent(kind) && stays(kind));
    await client.each(kinds, (kind) => read(kind, container.name));
  } else {
    const kind = catalog.stored().find(({ plural, group }) => `${plural}.${group}` === container.name);
    if (kind) await read(kind, '');
    else if (conditionOf(await client.reader.get(container, 'whole'), 'Established')?.status === 'True') {
      contents.blindSpots.push('it serves no version');
    }
  }
  contents.blindSpots.sort();
  return contents;
}

/** There may be thousands, and nobody keeps one. */
const isEvent = (kind: Endpoint): boolean => kind.kind === 'Event' && isTransient(kind);
