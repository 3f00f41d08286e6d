import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from './admin.js';
import type { Plane } from './control-plane.js';
import { eventually } from './eventually.js';
import { podStatus, SCRIPTS, type Script } from './pod-status.js';
import { upstreamOf } from './upstream.js';

export type { Script };

export interface KubeletOptions {
  /** All namespaces by default. */
  namespace?: string;
  /** Overrules a pod's image tag, unless it gives nothing. The pod stays Pending until a promise settles. */
  script?: (pod: Json) => Script | undefined | void | Promise<Script | undefined | void>;
}

const imagesOf = (pod: Json): string[] => pod.spec.containers.map(({ image }: Json) => image);

/** A pod starts again when its images change. */
const keyOf = (pod: Json): string => [pod.metadata.uid, ...imagesOf(pod)].join(' ');

/** `app:fail` and `app:fail-2` both fail. Any tag that names no script is `ok`. */
const scriptOfTag = (pod: Json): Script =>
  SCRIPTS.find((word) => imagesOf(pod).some((image) => new RegExp(`:${word}(-|$)`).test(image))) ?? 'ok';

/** A stand-in for the scheduler and the kubelet. It runs nothing, and writes each pod's status from a script. */
export async function startKubelet(
  { admin, kubeConfig }: Pick<Plane, 'admin' | 'kubeConfig'>,
  { namespace, script }: KubeletOptions = {},
) {
  const { server, agent, headers } = await upstreamOf(kubeConfig);
  const stopping = new AbortController();
  const { signal } = stopping;
  const seen = new Set<string>();
  const overruled = new Set<string>();
  const firstWrites = new Map<string, Promise<void>>();
  const errors: unknown[] = [];
  const started: { name: string; pod: Json; script: Script }[] = [];

  async function writeStatus(pod: Json, played: Script) {
    const patch = { metadata: { uid: pod.metadata.uid }, status: podStatus(pod, played) };
    await eventually(() =>
      admin.patch({ ...pod, apiVersion: 'v1', kind: 'Pod' }, patch, 'status').catch((error) => {
        // The pod was deleted meanwhile, or replaced by another of its name.
        if (error.status !== 404 && !/\buid\b/i.test(error.message)) throw error;
      }),
    );
  }

  /** Writes a pod's status now, as to end one that hangs. The status that it starts with never overwrites this. */
  async function play(pod: Json, played: Script) {
    overruled.add(keyOf(pod));
    await firstWrites.get(keyOf(pod));
    await writeStatus(pod, played);
  }

  async function start(pod: Json) {
    const key = keyOf(pod);
    const over = pod.metadata.deletionTimestamp || ['Succeeded', 'Failed'].includes(pod.status.phase);
    if (over || seen.has(key)) return;
    seen.add(key);
    const played = (await script?.(pod)) || scriptOfTag(pod);
    if (signal.aborted) return;
    started.push({ name: pod.metadata.labels?.['job-name'] ?? pod.metadata.name, pod, script: played });
    if (!overruled.has(key)) firstWrites.set(key, writeStatus(pod, played));
    await firstWrites.get(key);
  }

  const url = `${server}/api/v1${namespace ? `/namespaces/${namespace}` : ''}/pods?watch=true`;
  const open = () =>
    new Promise<IncomingMessage>((resolve, reject) => {
      get(url, { agent, headers, signal }, resolve).on('error', reject);
    });

  async function follow() {
    for await (const line of createInterface({ input: await open() })) {
      const { type, object } = JSON.parse(line);
      if (type === 'ADDED' || type === 'MODIFIED') start(object).catch((error) => errors.push(error));
    }
  }

  // A new watch begins with every pod that exists, so none is missed while the API server is away.
  const following = (async () => {
    while (!signal.aborted) {
      await follow().catch(() => {});
      await sleep(200, undefined, { signal }).catch(() => {});
    }
  })();

  return {
    /** The pods in the order in which they were started. `name` is the Job's, for a Job's pod. */
    started,
    /** The names in `started`. */
    order: () => started.map(({ name }) => name),
    play,
    /** Rejects if a script threw, or a status could not be written. */
    async stop() {
      stopping.abort();
      await following;
      agent.destroy();
      if (errors.length > 0) throw errors[0];
    },
  };
}
