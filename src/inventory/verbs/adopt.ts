import { isStale } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { keyOf } from '../../manifest/identity.js';
import { markAndAbsorb, USUAL_MANAGERS } from '../execute/field-managers.js';
import { CONFLICTS } from '../execute/apply-one.js';
import { ExplainedError } from '../run/failure.js';
import { namespaceCreator } from '../run/ledger-namespace.js';
import { observe } from '../observe/observe.js';
import type { AdoptOptions } from '../options.js';
import { planAdoption, type AdoptOperation } from '../plan/adopt.js';
import { unlessRefused } from '../plan/claim.js';
import { entryFor, type Settled } from '../plan/operation.js';
import type { Result } from '../result.js';
import type { Run } from '../run/run.js';
import { transact } from '../run/transaction.js';

/** Makes live objects members. It also rebuilds a damaged ledger, keeping each entry that can still be read. */
export function adopt(
  run: Run,
  refs: readonly Ref[],
  options: AdoptOptions,
  toolManagers: readonly string[],
): Promise<Result> {
  const wanted = [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];
  const terms = { takeOver: options.takeOver, managers: [...USUAL_MANAGERS, ...toolManagers] };

  return transact(run, 'adopt', async (entries) => {
    const observed = await observe(run, { entries, wanted });
    const operations = unlessRefused(
      wanted.map((ref) => planAdoption(observed, ref, entries.get(keyOf(ref)), terms)),
    );

    const adoptOne = async (
      locked: Run,
      operation: AdoptOperation,
      conflicts: number = 0,
    ): Promise<Settled> => {
      const { ref, entry, change, task } = operation;
      if (!task) return operation;
      try {
        await markAndAbsorb(locked.api.client, run.id, ref, task, terms.managers);
        return { ref, change, entry: entryFor(ref, entry, { uid: task.uid }) };
      } catch (error) {
        if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
      }
      const next = planAdoption(
        await observe(locked, { entries, wanted: [ref] }, observed),
        ref,
        entry,
        terms,
      );
      if ('refusal' in next) throw new ExplainedError('conflict', next.refusal);
      return adoptOne(locked, next, conflicts + 1);
    };
    return {
      operations,
      createNamespace: namespaceCreator(run, options),
      execute: (locked, journal) =>
        locked.api.client.each(
          operations.filter(({ task }) => task),
          (operation) => journal.attempt(operation, () => adoptOne(locked, operation)),
        ),
    };
  });
}
