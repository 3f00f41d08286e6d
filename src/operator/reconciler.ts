import type { Cluster } from '../cluster/cluster.js';
import { connectionOf } from '../cluster/connection.js';
import { checkedNamespace } from '../ledger/format.js';
import type { ObjectInput } from '../manifest/object.js';
import type { Owner, ReconcilerOptions } from './hooks.js';
import { intentOf } from './intent.js';
import { createMemory, type History } from './memory.js';
import { reportOrphan } from './orphans.js';
import type { Outcome, Reconciler, Step } from './outcome.js';
import { isTimeout, STEP_TIMEOUT_MS, within } from './signals.js';
import { conditionFor } from './status.js';
import { step } from './step.js';
import { identify, inventoryName, Subject } from './subject.js';
import { backoffMs, failure } from './verdict.js';

/** Makes the step that keeps an inventory for each owner, for any framework's loop or for `runController`. */
export function createReconciler<O = Owner>(cluster: Cluster, options: ReconcilerOptions<O>): Reconciler {
  const ledgerNamespace = checkedNamespace(options.ledgerNamespace);
  const memory = createMemory();

  async function reconcile(given: ObjectInput, { signal: parent, loop }: Step = {}): Promise<Outcome> {
    const ownerId = identify(given);
    const id = { namespace: ledgerNamespace, name: inventoryName(ownerId) };
    const blank: Outcome = { inventory: id, conditions: [], changes: [], warnings: [] };
    const history: History = memory.histories.get(ownerId.uid) ?? { attempts: 0, announced: new Set() };
    memory.histories.set(ownerId.uid, history);

    const attempt = async (signal: AbortSignal): Promise<Partial<Outcome> | undefined> => {
      const api = { ...connectionOf(cluster), client: connectionOf(cluster).client.with({ signal }) };
      // A framework's cache may still hold an owner that is gone, whose members nobody would delete.
      const subject = await Subject.read(api, ownerId);
      if (!subject.alive) memory.renderings.delete(ownerId.uid);
      if (!subject.current) {
        const orphan = await reportOrphan(api.client, id, ownerId, history.announced);
        return { warnings: orphan ? [orphan] : [] };
      }
      const { spec } = intentOf(subject.current);
      if (history.spec !== spec) Object.assign(history, { spec, attempts: 0, announced: new Set() });
      const task = {
        options: options as ReconcilerOptions,
        owner: subject.current as unknown as Owner,
        connection: connectionOf(cluster),
        warnings: blank.warnings,
      };
      const parts = { memory, history, api, signal, loop, subject, id, objects: [], sources: [] };
      return step({ ...task, ...parts }, parent);
    };

    try {
      return { ...blank, ...(await within(parent ? Infinity : STEP_TIMEOUT_MS, parent, attempt)) };
    } catch (thrown) {
      if (!isTimeout(parent?.reason)) parent?.throwIfAborted();
      // The owner could not even be read, so there is no status to write to.
      const { deletionTimestamp, generation = 0 } = given.metadata as Owner['metadata'];
      const verdict = failure(deletionTimestamp ? 'DeleteFailed' : 'ApplyFailed', thrown);
      const conditions = [conditionFor(verdict, generation, history.ready)];
      return { ...blank, conditions, error: verdict.error, requeueAfterMs: backoffMs(++history.attempts) };
    }
  }

  return Object.assign(reconcile, { ledgerNamespace });
}
