import { readLedger } from '../ledger/store.js';
import { valueAt } from '../manifest/object.js';
import { cleanupAccount } from './account.js';
import type { Settings } from './hooks.js';
import { homeOf, inventoryOf, runOptions, type Task } from './task.js';
import { unfinished, type Verdict } from './verdict.js';

/** Removes the members and the ledger. It needs the ledger alone. */
export async function cleanup(task: Task, settings: Settings): Promise<Verdict> {
  const { client } = task.api;
  try {
    const ledger = await readLedger(client, task.id, { salvage: true });
    if (!ledger) return { reason: 'Deleting', message: 'there are no members', changes: [], done: true };
    // Naming an account that does not exist must not get a tenant the operator's rights.
    const candidates = [settings.serviceAccountName, valueAt(ledger.owner, 'serviceAccountName')];
    const inventory = inventoryOf(task, await cleanupAccount(client, homeOf(task), candidates));
    const options = runOptions(task);
    const { changes } = await (settings.retain
      ? inventory.release('all', options)
      : inventory.delete(options));
    return { reason: 'Deleting', message: 'no member is left', changes, done: true };
  } catch (error) {
    return unfinished('delete', error);
  }
}
