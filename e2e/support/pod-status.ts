import type { Json } from './admin.js';

export const SCRIPTS = ['ok', 'fail', 'crash', 'missing', 'hang', 'unschedulable'] as const;
export type Script = (typeof SCRIPTS)[number];

/** What a container that fails writes to its termination log. */
export const TERMINATION_MESSAGE = 'relation "orders" does not exist';

/** The status that a cluster would report. `ok` and `fail` end a pod unless its restartPolicy is Always. */
export function podStatus(pod: Json, script: Script) {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const condition = (type: string, holds: boolean, reason?: string, message?: string) => ({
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
  const exited = (fields: object) => ({ terminated: { startedAt: now, finishedAt: now, ...fields } });
  const failure = exited({ exitCode: 1, reason: 'Error', message: TERMINATION_MESSAGE });
  const running = { state: { running: { startedAt: now } }, started: true };
  const crashing = (name: string) => {
    const message = `back-off 10s restarting failed container=${name} pod=${pod.metadata.name}`;
    return {
      state: { waiting: { reason: 'CrashLoopBackOff', message } },
      lastState: failure,
      restartCount: 3,
    };
  };
  const containerStatus = ({ name, image }: Json) =>
    ({
      ok: ends ? { state: exited({ exitCode: 0, reason: 'Completed' }) } : { ...running, ready: true },
      fail: ends ? { state: failure } : crashing(name),
      crash: crashing(name),
      missing: {
        state: { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` } },
      },
      hang: running,
    })[script];

  const phases: Partial<Record<Script, string>> = {
    missing: 'Pending',
    ...(ends && { ok: 'Succeeded', fail: 'Failed' }),
  };
  const ready = script === 'ok' && !ends;
  const names = pod.spec.containers.map(({ name }: Json) => name).join(' ');
  return {
    phase: phases[script] ?? 'Running',
    startTime: now,
    conditions: [
      condition('PodScheduled', true),
      ...['ContainersReady', 'Ready'].map((type) =>
        condition(type, ready, 'ContainersNotReady', `containers with unready status: [${names}]`),
      ),
    ],
    containerStatuses: pod.spec.containers.map((container: Json) => ({
      name: container.name,
      image: container.image,
      imageID: '',
      ready: false,
      restartCount: 0,
      ...containerStatus(container),
    })),
  };
}
