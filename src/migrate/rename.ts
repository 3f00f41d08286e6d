import type { AdoptOptions } from '../inventory/options.js';
import type { Result } from '../inventory/result.js';
import type { Run } from '../inventory/run/run.js';
import { transact } from '../inventory/execute/pass.js';
import { readUnlockedLedger } from '../inventory/execute/unlocked-ledger.js';
import { checkedId, nameOf, type InventoryId } from '../ledger/format.js';
import { ledgerRef, readLedger, writeLedger, type Snapshot } from '../ledger/store.js';
import { InputError, messageOf, RefusalError } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { inheritLedger } from './inherit.js';
import { recordNameOf } from './legacy-record.js';
import { randomUUID } from 'node:crypto';
import { phaseOf } from '../inventory/plan/phase.js';
import { retryOnConflict } from '../kube/retry.js';
import { hasCode } from '../kube/errors.js';
import { readChartKey, saveChartKey } from '../ledger/chart-key.js';

/** Takes another inventory's members. With `retire` its ledger then goes, which makes this a rename. */
export async function adoptInventory(run: Run, name: string, options: AdoptOptions): Promise<Result> {
  const id = checkedId(recordNameOf(name, run.id.namespace));
  if (nameOf(id) === nameOf(run.id)) throw new InputError(`${nameOf(id)} cannot adopt from itself`);
  const old: Run = { ...run, id, owner: undefined };
  let ledger = await readUnlockedLedger(old, false);
  if (!ledger) return alreadyRenamed(run, nameOf(id), options);
  if (ledger.owner && !options.takeOver) {
    const message = `an operator keeps ${nameOf(id)} for ${describe(ledger.owner)}`;
    const goal = 'To take its members all the same, once that operator has stopped';
    throw new RefusalError([{ message, remedy: { goal, option: 'takeOver', value: true } }]);
  }

  if (!run.dryRun) ledger = await stopWaitingRuns(old, ledger, run.id);

  const steps = [
    `inventory release ${id.name} -n ${id.namespace} --all  # not "inventory delete", which would run its delete hooks`,
  ];
  const result = { ...(await inheritLedger(run, old, ledger, options)), retirement: { steps, done: false } };
  if (!result.ok || run.dryRun) return result;
  await copyChartKey(run, id, ledger);
  if (!options.retire) return result;
  const error = await removeLedger(old, ledger).catch(messageOf);
  return error === undefined
    ? { ...result, retirement: { steps, done: true } }
    : { ...result, ok: false, error: `${nameOf(id)} is not retired: ${error}` };
}

/** Without its key, the next apply of a chart would replace its random values. */
async function copyChartKey({ id, ledgers }: Run, old: InventoryId, ledger: Snapshot): Promise<void> {
  const inputs = ledger.rollout?.inputs;
  if (inputs === undefined) return;
  const key = await readChartKey(ledgers, old, ledger).catch((error: unknown) => {
    // A program that passes its own `inputs` has no key, and may have no right to Secrets.
    if (!hasCode(error, 403)) throw error;
  });
  if (key) await saveChartKey(ledgers, id, key, inputs);
}

/** A run that is waiting on the old inventory would go on to write or delete what is no longer its own. */
function stopWaitingRuns(old: Run, seen: Snapshot, to: InventoryId): Promise<Snapshot> {
  return retryOnConflict(ledgerRef(old.id).name, async (conflicts) => {
    const ledger = conflicts === 0 ? seen : await readUnlockedLedger(old, false);
    if (!ledger) throw new InputError(`there is no inventory ${nameOf(old.id)} any more`);
    if (phaseOf(ledger) === 'applied' && ledger.lastRun?.ok !== false) return ledger;
    const next = { ...ledger, takeover: { id: randomUUID(), renamedTo: nameOf(to) } };
    return { ...next, metadata: await writeLedger(old.ledgers, old.id, next, ledger.metadata) };
  });
}

/** A run that was killed after its last write has left no old ledger, and an adoption as the last run. */
async function alreadyRenamed({ id, ledgers }: Run, old: string, { retire }: AdoptOptions): Promise<Result> {
  if (!retire || (await readLedger(ledgers, id))?.lastRun?.verb !== 'adopt')
    throw new InputError(`there is no inventory ${old}; one in another namespace is named as NAMESPACE/NAME`);
  const notice = `there is no inventory ${old}, so nothing is left to adopt or retire`;
  return { inventory: id, ok: true, changes: [], notice, retirement: { steps: [], done: true } };
}

/** Removes that version of the ledger and its delete hooks, and no member. Gives why not, if it stays. */
async function removeLedger(old: Run, inherited: Snapshot): Promise<string | undefined> {
  const { error } = await transact({ ...old, emit: () => undefined }, 'release', (_entries, ledger) => {
    if (ledger && ledger.metadata.resourceVersion !== inherited.metadata.resourceVersion)
      throw new Error('another run has written it meanwhile; run this again');
    return Promise.resolve({ operations: [], entries: new Map(), final: true });
  });
  return error;
}
