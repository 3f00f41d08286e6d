import type { Stored } from '../../kube/resource.js';
import { shortNote } from '../../ledger/capacity.js';
import { textAt } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { hasEnded, podTrouble } from './pods.js';
import { creationFailure, trueCondition, withReason } from './status.js';

/** The pods, ReplicaSets and Events of the unready objects of one namespace. */
export interface Related {
  /** ReplicaSets and pods, by the UID of their owner. */
  children: ReadonlyMap<string, Stored[]>;
  /** Pods, by the name of a claim that they mount. */
  mounters: ReadonlyMap<string, Stored[]>;
  /** By the UID of the object that they are about. */
  events: ReadonlyMap<string, Stored[]>;
}

/** Why a workload or Job lacks ready pods: a pod's status, else an Event of a pod, else one of its own. */
export function workloadCause(kind: string, workload: Stored, related: Related): string | undefined {
  const parent = kind === 'Deployment' ? newestReplicaSet(workload, related) : workload;
  if (!parent) return undefined;
  const pods = (related.children.get(parent.metadata.uid) ?? []).toSorted(byAge);
  // An evicted pod lingers beside its replacement. Only for a Job is a pod that has ended of interest.
  const unready = pods.filter(
    (pod) =>
      !pod.metadata.deletionTimestamp && !trueCondition(pod, 'Ready') && (kind === 'Job' || !hasEnded(pod)),
  );
  for (const causeOf of [
    podTrouble,
    (pod: Stored) => (hasEnded(pod) ? undefined : lastEvent(pod, related)),
  ]) {
    const pod = unready.findLast(causeOf);
    if (pod) return `Pod ${pod.metadata.name}: ${causeOf(pod) ?? ''}`;
  }
  // The workload's own message has this already.
  if (trueCondition(workload, 'ReplicaFailure')) return undefined;
  const refusal = eventsOf(parent, related).findLast(({ reason }) => reason === 'FailedCreate');
  // Events last for an hour, and one from before the newest pod is about a problem that has been solved.
  const newest = pods.at(-1)?.metadata.creationTimestamp ?? '';
  return refusal && timeOf(refusal) >= newest ? tidy(creationFailure(refusal)) : undefined;
}

/** For a claim that is being deleted: the pods that keep it. */
export function claimHolders({ metadata }: Stored, { mounters }: Related): string | undefined {
  const names = (mounters.get(metadata.name) ?? []).map((pod) => `Pod ${pod.metadata.name}`).sort();
  return names.length > 0 ? `it is used by ${listSome(names, 3)}` : undefined;
}

export function lastEvent(object: Stored, related: Related): string | undefined {
  const events = eventsOf(object, related);
  const event = events.findLast(({ type }) => type === 'Warning') ?? events.at(-1);
  return event && tidy(withReason('', event));
}

function newestReplicaSet({ metadata }: Stored, { children }: Related): Stored | undefined {
  const revision = (set: Stored): number =>
    Number(set.metadata.annotations?.['deployment.kubernetes.io/revision'] ?? 0);
  return children
    .get(metadata.uid)
    ?.toSorted((a, b) => revision(a) - revision(b))
    .at(-1);
}

const byAge = ({ metadata: a }: Stored, { metadata: b }: Stored): number =>
  (a.creationTimestamp ?? '').localeCompare(b.creationTimestamp ?? '') || a.name.localeCompare(b.name);

const eventsOf = ({ metadata }: Stored, { events }: Related): Stored[] =>
  (events.get(metadata.uid) ?? []).toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)));

const timeOf = (event: Stored): string =>
  textAt(event, 'series', 'lastObservedTime') ??
  textAt(event, 'lastTimestamp') ??
  event.metadata.creationTimestamp ??
  '';

const tidy = (text: string): string => shortNote(text.replace('(combined from similar events): ', ''));
