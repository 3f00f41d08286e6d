import { Client } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { hasCode, isStale } from '../kube/errors.js';
import { objectPath, type Stored } from '../kube/resource.js';
import { watch } from '../kube/watch.js';
import { loadKubeconfig } from '../kubeconfig/load.js';
import { InputError } from '../manifest/errors.js';
import { POD_SCRIPTS, podStatus, type PodScript, type TestPod } from './pod-status.js';

export interface KubeletOptions {
  /** All namespaces by default. */
  namespace?: string;
  /** Overrules a pod's image tag, unless it gives nothing. The pod stays Pending until a promise settles. */
  script?: (pod: TestPod) => PodScript | undefined | Promise<PodScript | undefined>;
}

export interface Kubelet {
  /** The pods in the order in which they were started. `name` is the Job's, for a Job's pod. */
  started: readonly { name: string; pod: TestPod; script: PodScript }[];
  /** The names in `started`. */
  order: () => string[];
  /** Writes a pod's status now, as to end one that hangs. The status that it starts with never overwrites this. */
  play: (pod: TestPod, script: PodScript) => Promise<void>;
  /** Rejects if `script` threw, or a status could not be written. */
  stop: () => Promise<void>;
}

const POD_ENDPOINT = { group: '', version: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };

const imagesOf = (pod: TestPod): string[] => pod.spec.containers.map(({ image }) => image);

/** A pod starts again when its images change. */
const runOf = (pod: TestPod): string => [pod.metadata.uid, ...imagesOf(pod)].join(' ');

/** `app:fail` and `app:fail-2` both fail. Any tag that names no script is `ok`. */
const scriptOfTag = (pod: TestPod): PodScript =>
  POD_SCRIPTS.find((word) => imagesOf(pod).some((image) => new RegExp(`:${word}(-|$)`).test(image))) ?? 'ok';

const isOver = ({ metadata, status }: TestPod): boolean =>
  metadata.deletionTimestamp !== undefined || status?.phase === 'Succeeded' || status?.phase === 'Failed';

async function writeStatus(client: Client, pod: TestPod, script: PodScript): Promise<void> {
  if (!POD_SCRIPTS.includes(script))
    throw new InputError(`a pod's script is one of ${POD_SCRIPTS.join(', ')}, not ${JSON.stringify(script)}`);
  const { namespace, name, uid } = pod.metadata;
  try {
    await client.request({
      method: 'PATCH',
      path: `${objectPath({ ...POD_ENDPOINT, namespace, name })}/status`,
      query: { fieldManager: 'kubelet' },
      contentType: 'application/merge-patch+json',
      body: { metadata: { uid }, status: podStatus(pod, script) },
    });
  } catch (error) {
    // The pod was deleted meanwhile, or replaced by another of its name.
    if (!hasCode(error, 404) && !isStale(error, name)) throw error;
  }
}

/** A stand-in for the scheduler and the kubelet. It runs nothing, and writes each pod's status from a script. */
export async function startKubelet(
  { kubeconfig }: { kubeconfig: string },
  { namespace = '', script }: KubeletOptions = {},
): Promise<Kubelet> {
  // With no path, the user's own kubeconfig would be loaded.
  if (!kubeconfig) throw new InputError('startKubelet needs a control plane, as startControlPlane gives it');
  const stopping = new AbortController();
  const { signal } = stopping;
  const client = Client.create(loadKubeconfig({ kubeconfig }).config).with({ signal });
  const seen = new Set<string>();
  const overruled = new Set<string>();
  const firstWrites = new Map<string, Promise<void>>();
  const errors: unknown[] = [];
  const started: Kubelet['started'][number][] = [];

  async function start(pod: TestPod): Promise<void> {
    const run = runOf(pod);
    if (isOver(pod) || seen.has(run)) return;
    seen.add(run);
    const played = (await script?.(pod)) || scriptOfTag(pod);
    if (signal.aborted) return;
    started.push({ name: pod.metadata.labels?.['job-name'] ?? pod.metadata.name, pod, script: played });
    if (!overruled.has(run)) firstWrites.set(run, writeStatus(client, pod, played));
    await firstWrites.get(run);
  }
  const onPod = (pod: Stored): void =>
    void start(pod as unknown as TestPod).catch((error: unknown) => signal.aborted || errors.push(error));

  // It lists first, and watches from that version. A watch with no version waits for the server's cache of pods
  // to reach etcd's latest revision. On etcd 3.4 only a write to a pod moves that cache, so it may never start.
  const api = { client, discovery: new Discovery() };
  let following: Promise<void> | undefined;
  await new Promise<void>((listed, failed) => {
    let running = false;
    following = watch(api, {
      ...{ group: '', kind: 'Pod', endpoint: POD_ENDPOINT, namespace, depth: 'whole', listsAll: true },
      onSync(pods) {
        running = true;
        pods.forEach(onPod);
        listed();
      },
      onChange: (pod, gone) => (gone ? undefined : onPod(pod)),
      onError(error) {
        if (!running) throw error;
      },
    }).catch(failed);
  });

  return {
    started,
    order: () => started.map(({ name }) => name),
    async play(pod, played) {
      overruled.add(runOf(pod));
      await firstWrites.get(runOf(pod));
      await writeStatus(client, pod, played);
    },
    async stop() {
      stopping.abort();
      await following;
      if (errors.length > 0) throw errors[0];
    },
  };
}
