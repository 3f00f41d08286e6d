// Shapes of work whose cost is stated in requests. The tests run them small, and the benchmark at full size.
import PQueue from 'p-queue';
import { unique, type Json } from './admin.js';
import type { Plane } from './control-plane.js';
import { eventually } from './eventually.js';
import { configMap, deployment, manifestFile, namespaceObject, secret, serviceAccount } from './objects.js';
import { succeed } from './process.js';
import { startProxy, type Proxy } from './proxy.js';

export const concurrently = <T>(items: T[], work: (item: T) => Promise<unknown>) =>
  new PQueue({ concurrency: 32 }).addAll(items.map((item) => () => work(item)));

const names = (count: number) => Array.from({ length: count }, () => unique('team'));

/** `measure` gets an inventory's command in a namespace of its own, straight and through the proxy. */
async function through<T>(
  plane: Plane,
  measure: (tools: { direct; counted; proxy: Proxy; home: string }) => Promise<T>,
): Promise<T> {
  const [home, proxy] = [await plane.admin.namespace(), await startProxy(plane)];
  const commandOf = (access) => (args: string[], objects?: Json[]) =>
    access.inventory([
      ...args,
      'web',
      '-n',
      home,
      '--timeout=20m',
      ...(objects ? ['-f', manifestFile(objects)] : []),
    ]);
  try {
    return await measure({ direct: commandOf(plane), counted: commandOf(proxy), proxy, home });
  } finally {
    proxy.close();
  }
}

export const unchangedOverNamespaces = (plane: Plane, count: number) =>
  through(plane, async ({ direct, counted, proxy }) => {
    const objects = names(count).flatMap((ns) => [
      namespaceObject(ns),
      ...[configMap, secret, serviceAccount].map((make) => make('app', ns)),
    ]);
    await succeed(direct(['apply'], objects));
    await succeed(counted(['apply'], objects));
    return proxy.requests.length;
  });

export const deleteEmptyNamespaces = (plane: Plane, count: number) =>
  through(plane, async ({ direct, counted, proxy }) => {
    await succeed(
      direct(
        ['apply'],
        names(count).map((name) => namespaceObject(name)),
      ),
    );
    await succeed(counted(['delete']));
    return proxy.requests.length;
  });

export const unchangedWithHeldNamespaces = (plane: Plane, count: number) =>
  through(plane, async ({ direct, counted, proxy }) => {
    const [teams, stays] = [names(count), configMap('stays')];
    await succeed(direct(['apply'], [stays, ...teams.map((name) => namespaceObject(name))]));
    await concurrently(teams, (ns) => plane.admin.create(configMap('theirs', ns)));
    await succeed(direct(['apply'], [stays]));
    await succeed(counted(['apply'], [stays]));
    return proxy.requests.length;
  });

/** The requests of a wait for Deployments that never get ready, until `enough` resolves. */
export const waitForDeployments = (
  plane: Plane,
  count: number,
  namespaces: number,
  enough: (proxy: Proxy) => Promise<unknown>,
) =>
  through(plane, async ({ direct, counted, proxy }) => {
    const teams = names(namespaces);
    const workloads = Array.from({ length: count }, (_, at) =>
      deployment(`app-${at}`, teams[at % namespaces], { spec: { replicas: 1 } }),
    );
    const objects = [...teams.map((name) => namespaceObject(name)), ...workloads];
    await succeed(direct(['apply'], objects));
    const waiting = counted(['apply', '--wait'], objects);
    await eventually(() => proxy.seen({ watch: true }).length > 0);
    await enough(proxy);
    waiting.kill();
    await waiting;
    return proxy.requests.length;
  });

/** How often the other ledgers are searched while objects are adopted that each change once under the run. */
export const adoptUnderConflicts = (plane: Plane, count: number) =>
  through(plane, async ({ counted, proxy, home }) => {
    const objects = names(count).map((name) => configMap(name, home));
    for (const object of objects) {
      await plane.admin.create(object);
      const before = () => plane.admin.patch(object, { metadata: { labels: { touched: 'yes' } } });
      proxy.rule({ match: { method: 'PATCH', path: object.metadata.name }, nth: 1, before });
    }
    await succeed(counted(['apply', '--adopt'], objects));
    return proxy.seen(({ query }) => query.has('labelSelector') && !query.has('continue')).length;
  });
