import type { Client } from '../../kube/client.js';
import type { Api } from '../../kube/read-many.js';
import type { Query } from '../../kube/reader.js';
import type { Endpoint, Ref, Stored } from '../../kube/resource.js';
import { keyOf } from '../../manifest/identity.js';
import { isJsonObject, textAt, valueAt } from '../../manifest/object.js';
import { claimHolders, lastEvent, workloadCause, type Related } from './causes.js';
import { NOT_OBSERVED } from './health.js';
import { claimsOf, podTrouble } from './pods.js';
import { CLAIM_EVENTS, CORE_EVENTS, indexBy, isClaim, listIfAllowed, PODS } from './related.js';

export interface Unready {
  ref: Ref;
  object: Stored;
  /** What its own status says. */
  why: string;
}

const REPLICA_SETS: Endpoint = { group: 'apps', version: 'v1', kind: 'ReplicaSet', plural: 'replicasets' };
const RUNS_PODS =
  /^(apps\/(Deployment|StatefulSet|DaemonSet|ReplicaSet)|batch\/Job|\/ReplicationController)$/;

/** Where there is more to learn about an object than its status says. */
type Source = 'pods' | 'mounters' | 'warnings' | 'claim-events';

/**
 * By identity: why each object is not ready, followed down to its pods and Events as far as the caller may
 * list them. It makes at most four lists for each namespace. The text has no ages or restart counts.
 */
export async function explainUnready(
  { client }: Api,
  objects: readonly Unready[],
): Promise<Map<string, string>> {
  const explained = new Map(objects.map(({ ref, why }) => [keyOf(ref), why]));
  const byNamespace = indexBy(objects.filter(sourceOf), ({ ref }) => [ref.namespace]);
  await client.each(byNamespace, async ([namespace, here]) => {
    const related = await readRelated(client, namespace, here);
    for (const unready of here) {
      const cause = causeOf(unready, related);
      if (cause) explained.set(keyOf(unready.ref), `${unready.why}; ${cause}`);
    }
  });
  return explained;
}

export function sourceOf({ ref, object, why }: Unready): Source | undefined {
  const kind = `${ref.group}/${ref.kind}`;
  if (isClaim(ref)) return object.metadata.deletionTimestamp ? 'mounters' : 'claim-events';
  // Until its controller has seen the change, a workload's pods are those of the version before.
  if (object.metadata.deletionTimestamp || why.endsWith(NOT_OBSERVED)) return undefined;
  if (RUNS_PODS.test(kind)) return 'pods';
  return kind === '/Service' || (kind === '/Pod' && !podTrouble(object)) ? 'warnings' : undefined;
}

function causeOf(unready: Unready, related: Related): string | undefined {
  const source = sourceOf(unready);
  if (source === 'pods') return workloadCause(unready.ref.kind, unready.object, related);
  return (source === 'mounters' ? claimHolders : lastEvent)(unready.object, related);
}

export async function readRelated(
  client: Client,
  namespace: string,
  objects: readonly Unready[],
): Promise<Related> {
  const sources = new Set(objects.map(sourceOf));
  const workloads = objects.filter((unready) => sourceOf(unready) === 'pods');
  const labelSelector = sources.has('mounters') ? undefined : sharedSelector(workloads);
  const list = async (needed: boolean, query: Pick<Query, 'endpoint'> & Partial<Query>): Promise<Stored[]> =>
    needed ? listIfAllowed(client, { namespace, ...query }) : [];
  const [pods, replicaSets, warnings, claimEvents] = await Promise.all([
    list(sources.has('pods') || sources.has('mounters'), { endpoint: PODS, labelSelector }),
    list(
      workloads.some(({ ref }) => ref.kind === 'Deployment'),
      { endpoint: REPLICA_SETS, labelSelector, depth: 'metadata' },
    ),
    list(sources.has('pods') || sources.has('warnings'), {
      endpoint: CORE_EVENTS,
      fieldSelector: 'type=Warning',
    }),
    // That no volume matches a claim is a Normal Event.
    list(sources.has('claim-events'), { endpoint: CORE_EVENTS, fieldSelector: CLAIM_EVENTS }),
  ]);
  return {
    children: indexBy(
      [...pods, ...replicaSets],
      ({ metadata }) => metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
    ),
    mounters: indexBy(pods, claimsOf),
    events: indexBy([...warnings, ...claimEvents], (event) => [textAt(event, 'involvedObject', 'uid') ?? '']),
  };
}

/** The labels that all these workloads select by, so that a busy namespace's other pods are not read. */
function sharedSelector(workloads: readonly Unready[]): string | undefined {
  const [first = [], ...others] = workloads.map(({ object }) => {
    const labels = valueAt(object, 'spec', 'selector', 'matchLabels');
    return isJsonObject(labels) ? Object.entries(labels).map((label) => label.join('=')) : [];
  });
  return first.filter((label) => others.every((labels) => labels.includes(label))).join(',') || undefined;
}
