import { shortNote } from '../../ledger/capacity.js';
import { textAt, valueAt, type JsonObject } from '../../manifest/object.js';
import { conditionOf, objectsAt, withReason } from './status.js';

const CRASH_LOOP = 'CrashLoopBackOff';
/** Every container passes through these. */
const STARTING = ['ContainerCreating', 'PodInitializing'];

const containerStatuses = (pod: unknown): JsonObject[] =>
  ['initContainerStatuses', 'containerStatuses'].flatMap((field) => objectsAt(pod, 'status', field));

export const isCrashLooping = (pod: unknown): boolean =>
  containerStatuses(pod).some((container) => textAt(container, 'state', 'waiting', 'reason') === CRASH_LOOP);

/** What a pod's own status says is wrong. A pod that is merely starting has nothing wrong. */
export function podTrouble(pod: unknown): string | undefined {
  // The kubelet gives the pod itself a reason when it evicts or rejects it, or when its deadline passes.
  if (textAt(pod, 'status', 'reason')) return withReason('', valueAt(pod, 'status'));
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False') return withReason('not scheduled', scheduled);
  return containerStatuses(pod).map(containerTrouble).find(Boolean);
}

function containerTrouble(container: JsonObject): string | undefined {
  const name = `container ${textAt(container, 'name') ?? ''}`;
  const waitsFor = textAt(container, 'state', 'waiting', 'reason');
  const [exit, lastExit] = ['state', 'lastState'].map((state) => valueAt(container, state, 'terminated'));
  const failed = exit !== undefined && valueAt(exit, 'exitCode') !== 0;
  // A crash loop alternates between these two states. Its own message is left out: it counts the back-off.
  if (waitsFor === CRASH_LOOP || (failed && lastExit)) {
    const last = exit ?? lastExit;
    return `${name} is in ${CRASH_LOOP}${last ? `, and last ${exited(last)}` : ''}`;
  }
  if (failed) return `${name} ${exited(exit)}`;
  if (waitsFor && !STARTING.includes(waitsFor))
    return withReason(name, valueAt(container, 'state', 'waiting'));
  if (lastExit && !exit && container.ready !== true)
    return `${name} is not ready, and last ${exited(lastExit)}`;
  return undefined;
}

function exited(termination: unknown): string {
  const [reason, message] = [textAt(termination, 'reason'), textAt(termination, 'message')];
  const code = `ended with exit code ${Number(valueAt(termination, 'exitCode'))}${reason ? ` (${reason})` : ''}`;
  return message ? `${code}: ${shortNote(message.trim(), 200)}` : code;
}

/** The names of the claims that a pod mounts. A generic ephemeral volume's claim is named after the pod. */
export const claimsOf = (pod: unknown): string[] =>
  objectsAt(pod, 'spec', 'volumes').flatMap((volume) =>
    volume.ephemeral
      ? [textAt(pod, 'metadata', 'name'), textAt(volume, 'name')].join('-')
      : (textAt(volume, 'persistentVolumeClaim', 'claimName') ?? []),
  );

export const hasEnded = (pod: unknown): boolean =>
  ['Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase') ?? '');
