// For tests of kube-inventory/operator: a kind of owner, a controller in this process, and one in its own.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler, runController } from '../../src/operator/index.js';
import type {
  ControllerEvent,
  ControllerOptions,
  Reconciler,
  ReconcilerOptions,
} from '../../src/operator/index.js';
import type { Access } from './access.js';
import { unique, type Admin, type Json } from './admin.js';
import { eventually } from './eventually.js';
import { configMap, customKind } from './objects.js';
import { root } from './process.js';
import { buildProgram } from './program.js';

/** A new kind, so that a test's controller sees no other test's owners. */
export async function ownerKind(admin: Admin, adjust = (crd: Json) => crd, scope = 'Namespaced') {
  const { crd, group, instance } = customKind({ scope });
  adjust(crd);
  await admin.create(crd);
  const site = async (selector?: string) => {
    const [ledgerNamespace, ns] = [await admin.namespace('ledgers'), await admin.namespace()];
    const labelled = (extra: Json = {}) =>
      selector ? { ...extra, metadata: { labels: { [selector]: '' }, ...extra.metadata } } : extra;
    return {
      type: { apiVersion: `${group}/v1`, kind: 'Widget', ...(selector && { selector }) },
      ledgerNamespace,
      ns,
      create: (name: string, extra?: Json) =>
        admin.create(instance(name, scope === 'Cluster' ? '' : ns, labelled(extra))),
      ledgers: () => admin.list('v1', 'ConfigMap', ledgerNamespace, 'kube-inventory.dev/ledger'),
    };
  };
  /** `apart` gives other namespaces and a selector, which is quicker than another kind. */
  return { ...(await site()), apart: () => site(unique('site')) };
}

type OwnerSite = Omit<Awaited<ReturnType<typeof ownerKind>>, 'apart'>;

/** One ConfigMap, named after the owner and holding its size. */
export const renderSize = ({ metadata, spec }: Json) => [
  configMap(metadata.name, undefined, { data: { size: String(spec.size) } }),
];

/** Runs until the test ends. Resolves once it leads or stands by. */
export async function testController(
  access: Access,
  { type, ledgerNamespace }: OwnerSite,
  hooks: Partial<ReconcilerOptions<Json>> = {},
  options: Partial<ControllerOptions> = {},
  wrap = (reconcile: Reconciler): ControllerOptions['reconcile'] => reconcile,
) {
  const cluster = connect(access.kubeConfig);
  const reconcile = wrap(createReconciler(cluster, { ledgerNamespace, render: renderSize, ...hooks }));
  const events: ControllerEvent[] = [];
  const abort = new AbortController();
  const onEvent = (event: ControllerEvent) => events.push(event);
  const running = runController(cluster, { ...type, reconcile, signal: abort.signal, onEvent, ...options });
  const stop = () => (abort.abort(), running);
  onTestFinished(stop);
  await Promise.race([running, eventually(() => events.length > 0)]);
  const seen = (type: ControllerEvent['type']): Json[] => events.filter((event) => event.type === type);
  /** Waits until no step has ended for a while. */
  const settled = async () => {
    let before = -1;
    await eventually(() => before === (before = seen('step').length), { everyMs: 1500 });
  };
  /** Waits for this many more steps. */
  const steps = (count: number) => {
    const goal = seen('step').length + count;
    return eventually(() => seen('step').length >= goal, { everyMs: 20 });
  };
  return { cluster, stop, seen, settled, steps };
}

/** Runs a program that imports the package by name, until the test ends. */
export async function testProgram(access: Access, source: string, args: string[]) {
  const outfile = await buildProgram(source);
  const running = access.run(process.execPath, ['--no-deprecation', outfile, ...args]);
  onTestFinished(async () => void (await running.kill()));
  const { output, child, kill } = running;
  onTestFailed(() => console.error(output.stderr));
  return { output, child, kill };
}

export const exampleOperator = () => readFileSync(join(root, 'examples/operator.js'), 'utf8');
