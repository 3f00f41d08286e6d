// The Bundle operator as a real process, with the rights that deploy/ gives it and no others.
import { join } from 'node:path';
import { accessTo, type Access } from './access.js';
import { restrictedAccount, type Grant } from './accounts.js';
import type { Admin, Json, Ref } from './admin.js';
import type { Plane } from './control-plane.js';
import { eventually } from './eventually.js';
import { ledgerOf, object, serviceAccount, toYaml } from './objects.js';
import type { Proxy } from './proxy.js';
import { root, succeed, type RunOptions } from './process.js';

export const OPERATOR_NAMESPACE = 'kube-inventory';
export const FINALIZER = 'kube-inventory.dev/cleanup';

/** Applies crds/ and deploy/, and gives the access of the operator's ServiceAccount. */
export async function installOperator(plane: Plane): Promise<Access> {
  const { admin } = plane;
  await succeed(
    plane.kubectl(['apply', '--server-side', '-f', join(root, 'crds'), '-f', join(root, 'deploy')]),
  );
  const path = await admin.path(serviceAccount('kube-inventory', OPERATOR_NAMESPACE));
  const { body } = await admin.request('POST', `${path}/token`, { spec: {} });
  const access = accessTo(plane.kubeConfig.getCurrentCluster()!, { token: body.status.token });
  await eventually(() => succeed(access.kubectl(['get', 'bundles', '-A'])));
  return access;
}

export type Operator = Awaited<ReturnType<typeof startOperator>>;

/** Resolves once it leads or stands by. */
export async function startOperator(access: Access, flags: string[] = [], options?: RunOptions) {
  const args = ['operator', '-n', OPERATOR_NAMESPACE, '--listen', '127.0.0.1:0', ...flags];
  const { child, output, kill } = access.inventory(args, options);
  /** A line that is not JSON throws. */
  const logs = (): Json[] =>
    output.stderr
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const isUp = () => /"msg":"(leading|waiting for the Lease)"/.test(output.stderr);
  await eventually(() => isUp() || child.exitCode !== null);
  if (!isUp()) throw new Error(`The operator did not start:\n${output.stderr}`);
  const url = `http://127.0.0.1:${logs()[0].listen.port}`;
  const metrics = async () => (await fetch(`${url}/metrics`)).text();
  return {
    child,
    output,
    kill,
    logs,
    url,
    stop: () => kill('SIGTERM'),
    /** Waits for `count` more steps in a namespace. It needs `--log-level debug`. */
    async stepsPass(namespace: string, count: number) {
      const steps = () =>
        logs().filter(({ bundle, durationMs }) => bundle?.namespace === namespace && durationMs >= 0).length;
      const target = steps() + count;
      await eventually(() => steps() >= target, { timeoutMs: 120_000 });
    },
    /** The sum of the series that begin like this. */
    metric: async (series: string) =>
      (await metrics())
        .split('\n')
        .filter((line) => line.startsWith(series))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0),
  };
}

/** The requests that the operator made in its own name, and that deploy/ does not allow. */
export const refusedToOperator = (proxy: Proxy) =>
  proxy
    .seen(({ status, headers }) => status === 403 && !headers['impersonate-user'])
    .map(({ method, path }) => `${method} ${path}`);

/** A namespace with the account `deployer`, which by default may do anything there and nothing elsewhere. */
export async function tenant(plane: Plane, grants = (namespace: string): Grant[] => [{ namespace }]) {
  const namespace = await plane.admin.namespace('tenant');
  await restrictedAccount(plane, namespace, grants(namespace), 'deployer');
  return namespace;
}

export const bundle = (name: string, namespace: string, source: object, spec: object = {}) =>
  object('kube-inventory.dev/v1alpha1', 'Bundle', name, namespace, {
    spec: { source, serviceAccountName: 'deployer', ...spec },
  });

export const inline = (...objects: object[]) => ({ inline: toYaml(objects) });

/** The text of `count` tiny objects. */
export const tinyObjects = (count: number) =>
  Array.from(
    { length: count },
    (_, index) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c${index}}\n`,
  ).join('---\n');

export const readyOf = (owner: Json) => owner?.status?.conditions?.find(({ type }: Json) => type === 'Ready');

/** Waits until Ready has this reason for the current generation, and gives the owner. */
export function reaches(admin: Admin, ref: Ref, reason: string, message = /(?:)/): Promise<Json> {
  return eventually(async () => {
    const owner = await admin.get(ref);
    const ready = readyOf(owner);
    const current = ready?.observedGeneration === owner?.metadata.generation;
    if (ready?.reason === reason && current && message.test(ready.message)) return owner;
    throw new Error(`Expected ${reason} ${message}, and Ready is ${JSON.stringify(ready)}`);
  });
}

export const ledgerFor = ({ status: { inventory } }: Json) => ledgerOf(inventory.name, inventory.namespace);

export async function eventsAbout(admin: Admin, { metadata: { namespace = 'default', uid } }: Json) {
  const events = await admin.list('v1', 'Event', namespace);
  return events.filter(({ involvedObject }) => involvedObject.uid === uid);
}

export const warningsAbout = async (admin: Admin, owner: Json) =>
  (await eventsAbout(admin, owner)).filter(({ type }) => type === 'Warning');
