export const POD_SCRIPTS = ['ok', 'fail', 'crash', 'missing', 'hang', 'unschedulable'] as const;

/** What becomes of a pod. */
export type PodScript = (typeof POD_SCRIPTS)[number];

interface Container {
  name: string;
  image: string;
}

/** A pod as the API server gives it. Only the fields that the stand-in kubelet reads are typed. */
export interface TestPod {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    labels?: Record<string, string>;
    deletionTimestamp?: string;
  };
  spec: { containers: Container[]; restartPolicy?: string };
  status?: { phase?: string };
}

/** What a container that fails writes to its termination log. */
export const TERMINATION_MESSAGE = 'relation "orders" does not exist';

/** The status that a cluster would report. `ok` and `fail` end a pod unless its restartPolicy is Always. */
export function podStatus(pod: TestPod, script: PodScript): object {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const condition = (type: string, holds: boolean, reason?: string, message?: string): object => ({
    type,
    status: holds ? 'True' : 'False',
    lastTransitionTime: now,
    ...(!holds && { reason, message }),
  });
  if (script === 'unschedulable') {
    const message = '0/3 nodes are available: 3 Insufficient cpu.';
    return { phase: 'Pending', conditions: [condition('PodScheduled', false, 'Unschedulable', message)] };
  }

  const ends = pod.spec.restartPolicy !== 'Always';
  const exited = (fields: object): object => ({ terminated: { startedAt: now, finishedAt: now, ...fields } });
  const failure = exited({ exitCode: 1, reason: 'Error', message: TERMINATION_MESSAGE });
  const running = { state: { running: { startedAt: now } }, started: true };
  const crashing = (name: string): object => {
    const message = `back-off 10s restarting failed container=${name} pod=${pod.metadata.name}`;
    return {
      state: { waiting: { reason: 'CrashLoopBackOff', message } },
      lastState: failure,
      restartCount: 3,
    };
  };
  const containerStatus = ({ name, image }: Container): object =>
    ({
      ok: ends ? { state: exited({ exitCode: 0, reason: 'Completed' }) } : { ...running, ready: true },
      fail: ends ? { state: failure } : crashing(name),
      crash: crashing(name),
      missing: {
        state: { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` } },
      },
      hang: running,
    })[script];

  const phases: Partial<Record<PodScript, string>> = {
    missing: 'Pending',
    ...(ends && { ok: 'Succeeded', fail: 'Failed' }),
  };
  const ready = script === 'ok' && !ends;
  const names = pod.spec.containers.map(({ name }) => name).join(' ');
  return {
    phase: phases[script] ?? 'Running',
    startTime: now,
    conditions: [
      condition('PodScheduled', true),
      ...['ContainersReady', 'Ready'].map((type) =>
        condition(type, ready, 'ContainersNotReady', `containers with unready status: [${names}]`),
      ),
    ],
    containerStatuses: pod.spec.containers.map((container) => ({
      name: container.name,
      image: container.image,
      imageID: '',
      ready: false,
      restartCount: 0,
      ...containerStatus(container),
    })),
  };
}
