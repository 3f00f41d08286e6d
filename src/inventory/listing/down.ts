import type { Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { keyOf } from '../../manifest/identity.js';
import { textAt, valueAt } from '../../manifest/object.js';
import { workloadCause, type Related } from '../health/causes.js';
import { readRelated, sourceOf, type Unready } from '../health/explain.js';
import { hasEnded, podTrouble } from '../health/pods.js';
import { indexBy } from '../health/related.js';
import { conditionOf, objectsAt, trueCondition } from '../health/status.js';

/** A pod that starts well may have these Events once or twice, while its Secret or its network is on its way. */
const CANNOT_START = ['FailedMount', 'FailedAttachVolume', 'FailedCreatePodSandBox'];
const REPEATS = 3;

/** The identities of the workloads that lack pods for a reason that waiting does not mend. */
export async function findDown({ client }: Api, unready: readonly Unready[]): Promise<Set<string>> {
  const isPod = ({ ref }: Unready): boolean => ref.group === '' && ref.kind === 'Pod';
  const down = unready.filter((one) => isPod(one) && !mayPass(one.object) && podTrouble(one.object));
  const workloads = unready.filter((one) => sourceOf(one) === 'pods');
  await client.each(
    indexBy(workloads, ({ ref }) => [ref.namespace]),
    async ([namespace, here]) => {
      const related = lasting(await readRelated(client, namespace, here));
      for (const one of here) {
        const { ref, object } = one;
        if (trueCondition(object, 'ReplicaFailure') ?? workloadCause(ref.kind, object, related))
          down.push(one);
      }
    },
  );
  return new Set(down.map(({ ref }) => keyOf(ref)));
}

/** Without what any rollout may show on its way, such as a readiness probe that fails at first. */
function lasting({ children, events, ...rest }: Related): Related {
  const each = (index: Related['events'], change: (objects: Stored[]) => Stored[]): Related['events'] =>
    new Map([...index].map(([uid, objects]) => [uid, change(objects)]));
  const isLasting = (event: Stored): boolean =>
    event.reason === 'FailedCreate' ||
    (CANNOT_START.includes(String(event.reason)) &&
      Number(valueAt(event, 'series', 'count') ?? event.count) >= REPEATS);
  return {
    ...rest,
    children: each(children, (all) => all.map((one) => (mayPass(one) ? { metadata: one.metadata } : one))),
    events: each(events, (all) => all.filter(isLasting)),
  };
}

/** A Job replaces a pod that has failed, a queue holds one back on purpose, and one restart is no crash loop. */
function mayPass(pod: Stored): boolean {
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (hasEnded(pod) || pod.metadata.deletionTimestamp || scheduled?.reason === 'SchedulingGated') return true;
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((list) =>
    objectsAt(pod, 'status', list),
  );
  const isStuck = (container: object): boolean =>
    Number(valueAt(container, 'restartCount')) > 1 ||
    !/^(|ContainerCreating|PodInitializing)$/.test(textAt(container, 'state', 'waiting', 'reason') ?? '');
  return scheduled?.status !== 'False' && !containers.some(isStuck);
}
