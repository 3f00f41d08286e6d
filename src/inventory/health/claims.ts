import { readMany, type Api } from '../../kube/read-many.js';
import { refTo, type Endpoint, type Ref, type Stored } from '../../kube/resource.js';
import { READY_WHEN } from '../../manifest/annotations.js';
import { isObjectName, keyOf } from '../../manifest/identity.js';
import { textAt } from '../../manifest/object.js';
import { claimsOf, hasEnded } from './pods.js';
import { CLAIM_EVENTS, CORE_EVENTS, indexBy, listIfAllowed, PODS } from './related.js';

const STORAGE_CLASSES: Endpoint = {
  group: 'storage.k8s.io',
  version: 'v1',
  kind: 'StorageClass',
  plural: 'storageclasses',
};
/** A class's binding mode, and also the reason of the Event on each of its claims. */
const LATE_BINDING = 'WaitForFirstConsumer';
const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

/** The UIDs of the unbound claims whose class binds them only for a pod, and that no pod uses. */
export async function claimsAwaitingPods(api: Api, unbound: readonly Stored[]): Promise<Set<string>> {
  const claims = unbound.flatMap((claim) => {
    const storageClass = deciderOf(claim);
    return storageClass ? [{ metadata: claim.metadata, storageClass }] : [];
  });
  const modes = await readMany(
    api,
    claims.map(({ storageClass }) => storageClass),
    'whole',
    (object) => object.volumeBindingMode,
  );

  const awaiting = new Set<string>();
  const byNamespace = indexBy(claims, ({ metadata }) => [metadata.namespace ?? '']);
  await api.client.each(byNamespace, async ([namespace, here]) => {
    // Rights within one namespace do not cover StorageClasses, but the claim's Events say the same.
    const blind = here.some(({ storageClass }) => modes.get(keyOf(storageClass))?.state === 'unknown');
    const query = {
      endpoint: CORE_EVENTS,
      namespace,
      fieldSelector: `${CLAIM_EVENTS},reason=${LATE_BINDING}`,
    };
    const events = blind ? await listIfAllowed(api.client, query) : [];
    const announced = new Set(events.map((event) => textAt(event, 'involvedObject', 'uid')));
    const late = here.filter(({ metadata, storageClass }) => {
      const mode = modes.get(keyOf(storageClass));
      return mode?.state === 'live' ? mode.object === LATE_BINDING : announced.has(metadata.uid);
    });
    if (late.length === 0) return;
    const pods = await listIfAllowed(api.client, { endpoint: PODS, namespace });
    const used = new Set(pods.filter((pod) => !hasEnded(pod)).flatMap(claimsOf));
    for (const { metadata } of late) if (!used.has(metadata.name)) awaiting.add(metadata.uid);
  });
  return awaiting;
}

/** A claim's class, unless the claim waits for something else: its deletion, a given volume, or its own rule. */
function deciderOf(claim: Stored): Ref | undefined {
  const { deletionTimestamp, annotations = {} } = claim.metadata;
  const other =
    deletionTimestamp ??
    annotations[READY_WHEN] ??
    annotations[SELECTED_NODE] ??
    textAt(claim, 'spec', 'volumeName');
  const name = textAt(claim, 'spec', 'storageClassName') ?? '';
  return other === undefined && isObjectName(name) ? refTo(STORAGE_CLASSES, '', name) : undefined;
}
