// What the tests of order and hooks build their applications from.
import { expect } from 'vitest';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  job,
  plane,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { test as siteTest } from '../safety/site.js';

/** A site whose pods run. */
export const test = siteTest.extend<{ kubelet: Awaited<ReturnType<typeof startKubelet>> }>({
  kubelet: async ({ site }, use) => {
    const kubelet = await startKubelet(plane, { namespace: site.ns });
    await use(kubelet);
    await kubelet.stop();
  },
}).concurrent;

/** A key with no `/` is one of ours. */
export function noted(object: Json, notes: Record<string, string | number>) {
  const pairs = Object.entries(notes).map(([key, value]) => [
    key.includes('/') ? key : `kube-inventory.dev/${key}`,
    String(value),
  ]);
  const annotations = { ...object.metadata.annotations, ...Object.fromEntries(pairs) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

function running(workload: Json, tag: string, notes: Record<string, string | number>) {
  workload.spec.template.spec.containers[0].image = `example.invalid/app:${tag}`;
  return noted(workload, notes);
}

export const server = (name: string, tag = '1', notes = {}) =>
  running(deployment(name, '', { spec: { replicas: 1 } }), tag, notes);
export const task = (name: string, tag = '1', notes = {}, spec = {}) =>
  running(job(name, '', { spec: { backoffLimit: 0, ...spec } }), tag, notes);
export const settings = (name: string, key = '1', notes = {}) =>
  noted(configMap(name, '', { data: { key } }), notes);

/** A ConfigMap that is ready once a test says so. */
export const latch = (name: string, notes = {}) =>
  settings(name, '1', { 'ready-when': '/data/open=yes', ...notes });
export const openLatch = (name: string, ns: string) =>
  admin.patch(configMap(name, ns), { data: { open: 'yes' } });

export const liveOf = (object: Json, namespace: string) =>
  admin.get({ ...object, metadata: { ...object.metadata, namespace } });
export const imageOf = async (object: Json, namespace: string) =>
  (await liveOf(object, namespace))?.spec.template.spec.containers[0].image.split(':')[1];

/** The names that requests with that method went to, in order and without repeats or the ledger. */
export const namesSent = (proxy, method: string) => [
  ...new Set(
    proxy
      .seen({ method, write: true })
      .map(({ path }) => path.split('/').at(-1))
      .filter((name) => !name.startsWith('inventory.')),
  ),
];

export const standsAtGate = (site) =>
  eventually(async () => (await site.direct().list()).lastRun?.waiting === true);

/** One of Argo's kinds, with no controller. Another file may have installed it already. */
export function argoKind(kind: string) {
  const { crd, instance } = customKind({ kind, group: 'argoproj.io', versions: ['v1alpha1'] });
  const install = () => admin.create(crd).catch((error) => expect(error.status).toBe(409));
  return { instance, install };
}

/** The live object, once it exists and is not the one that was seen `before`. */
export const created = (object: Json, ns: string, before?: Json): Promise<Json> =>
  eventually(async () => {
    const live = await liveOf(object, ns);
    return live !== undefined && live.metadata.uid !== before?.metadata.uid && live;
  });
