// One owner of a built-in kind, since the garbage collector takes half a minute to learn of a new one.
import { onTestFinished } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import { admin, eventually, job, ledgerOf, plane, serviceAccount } from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';

export const annotated = (name: string, value = 'true') => ({
  metadata: { annotations: { [`kube-inventory.dev/${name}`]: value } },
});

export const hookJob = (name: string, event: string, namespace?: string) =>
  job(name, namespace, annotated('hook', event));

export const ledgerIn = ({ inventory }) => ledgerOf(inventory.name, inventory.namespace);

export const deleteWith = async (owner, propagationPolicy: string) =>
  admin.request('DELETE', await admin.path(owner), { propagationPolicy });

/** Resolves when the garbage collector has taken its own finalizer off. */
export const collectorDone = (owner) =>
  eventually(async () => !(await admin.get(owner))?.metadata.finalizers.some((name) => !name.includes('/')));

export async function eventsOf({ metadata: { namespace = 'default', uid } }, reason?: string) {
  const events = await admin.list('v1', 'Event', namespace);
  return events.filter(
    (event) => event.involvedObject.uid === uid && (reason ?? event.reason) === event.reason,
  );
}

export async function kubeletIn(namespace: string) {
  const kubelet = await startKubelet(plane, { namespace });
  onTestFinished(kubelet.stop);
  return kubelet;
}

export async function openSite() {
  const [ledgerNamespace, ns] = [await admin.namespace('ledgers'), await admin.namespace()];
  const owner = await admin.create(serviceAccount('shop', ns));
  /** Each call stands for a new process. */
  const operator = (options, via = plane) => {
    const reconcile = createReconciler(connect(via.kubeConfig), {
      ledgerNamespace,
      lockTtlMs: 1000,
      ...options,
    });
    const step = (of = owner) => reconcile(of);
    /** Steps until the owner is applied or gone. */
    const settle = (of = owner) =>
      eventually(async () => {
        const outcome = await step(of);
        const [ready] = outcome.conditions;
        if (!outcome.requeueAfterMs || ready?.reason === 'Applied') return outcome;
        throw new Error(ready?.message);
      });
    return { step, settle };
  };
  return { ledgerNamespace, ns, owner, operator };
}
