import { test as base, expect, vi } from 'vitest';
import { connect, IncompleteError, type Result } from '../../src/index.js';
import {
  ledgerOf,
  manifestFile,
  plane,
  startProxy,
  type Access,
  type Json,
  type Plane,
  type Proxy,
} from '../support/index.js';

// These tests mostly wait: for a lock to expire, or for a Namespace to terminate.
vi.setConfig({ maxConcurrency: 8 });

export const KEEP = { 'kube-inventory.dev/keep': 'true' };
export const FINALIZER = 'example.com/hold';

export const annotated = (annotations: object, extra: Json = {}) => ({
  ...extra,
  metadata: { ...extra.metadata, annotations },
});
export const withFinalizer = { metadata: { finalizers: [FINALIZER] } };
export const noFinalizer = { metadata: { finalizers: null } };
export const noMarks = { metadata: { annotations: null, labels: null } };
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: Json) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid }] },
});

export const inventoryVia = (access: Access, namespace: string, name = 'web') =>
  connect(access.kubeConfig).inventory({ namespace, name });

/** By name: the action, and after it the reason if there is one. */
export const outcomes = ({ changes }: Pick<Result, 'changes'>) =>
  Object.fromEntries(
    changes.map(({ name, action, reason }) => [name, reason ? `${action} ${reason}` : action]),
  );

export const messageFor = ({ changes }: Pick<Result, 'changes'>, name: string) =>
  changes.find((change) => change.name === name)?.message;

/** The result of a run that must reject as unfinished. */
export async function unfinished(running: Promise<Result>): Promise<Result> {
  const ending = await running.catch((error) => error);
  expect(ending).toBeInstanceOf(IncompleteError);
  return ending.result;
}

/** The result of a run, finished or not. */
export const settled = (running: Promise<Result>): Promise<Result> =>
  running.catch((error) => (error instanceof IncompleteError ? error.result : Promise.reject(error)));

/** Holds a request in a proxy's hook: `reached` resolves when `wait` is called, which returns after `open`. */
export function gate() {
  let arrive!: () => void, open!: () => void;
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { reached, open, wait: () => (arrive(), opened) };
}

export const isLedgerRequest = ({ path, body }: { path: string; body: string }) =>
  /\/configmaps\/inventory\./.test(path) || (path.endsWith('/configmaps') && body.includes('"inventory.'));

export const memberWrites = (proxy: Proxy) => proxy.writes().filter((request) => !isLedgerRequest(request));

export type Site = Awaited<ReturnType<typeof openSite>>;

/** A namespace for the inventory `web`, and a proxy through which the library and the command reach it. */
export async function openSite(target: Plane = plane) {
  const { admin } = target;
  const [ns, proxy] = await Promise.all([admin.namespace(), startProxy(target)]);
  const unguarded: string[] = [];
  const audit = () => {
    for (const { path, body } of proxy.seen({ method: 'DELETE' }))
      if (!JSON.parse(body).preconditions?.uid) unguarded.push(path);
  };

  async function entries(name = 'web', namespace = ns): Promise<Json[] | undefined> {
    const lines: string | undefined = (await admin.get(ledgerOf(name, namespace)))?.data.entries;
    return lines
      ?.split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
  const command = (args: string[], objects?: object[]) =>
    proxy.inventory([...args, '-n', ns, '-o', 'json', ...(objects ? ['-f', manifestFile(objects)] : [])]);

  return {
    ns,
    proxy: { ...proxy, reset: () => (audit(), proxy.reset()) },
    web: inventoryVia(proxy, ns),
    /** An inventory in the same namespace, as another process would have it: past the proxy. */
    direct: (name = 'web') => inventoryVia(target, ns, name),
    command,
    /** Read without the product. Undefined if there is no ledger. */
    entries,
    listed: async (name?: string) => (await entries(name))?.map((entry) => entry.name).sort(),
    isLocked: async () => (await admin.get(ledgerOf('web', ns)))?.data.lock !== undefined,
    /** The names of those that exist and are not terminating. */
    async alive(...objects: Json[]) {
      const live = await Promise.all(objects.map((object) => admin.get(object)));
      return live.filter((one) => one && !one.metadata.deletionTimestamp).map((one) => one.metadata.name);
    },
    /** Puts a stranger's object of the same name in the place of this one. */
    async replace(object: Json) {
      await admin.delete(object);
      await admin.gone(object);
      return admin.create(object);
    },
    close() {
      audit();
      proxy.close();
      expect(unguarded, 'DELETEs with no UID precondition').toEqual([]);
    },
  };
}

/** Gives each test a site, and fails it if it saw a DELETE with no UID precondition. */
export const testOn = (target: Plane) =>
  base.extend<{ site: Site }>({
    // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
    site: async ({}, use) => {
      const site = await openSite(target);
      await use(site);
      site.close();
    },
  }).concurrent;

export const test = testOn(plane);
