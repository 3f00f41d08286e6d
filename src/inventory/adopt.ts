import { isStale } from '../kube/errors.js';
import type { Ref } from '../kube/resource.js';
import { keyOf } from '../manifest/identity.js';
import { markAndAbsorb, USUAL_MANAGERS } from './execute/absorb.js';
import { CONFLICTS } from './execute/put.js';
import { VerdictError } from './failure.js';
import { homeCreator } from './home.js';
import { observe } from './observe/observe.js';
import type { AdoptOptions } from './options.js';
import { planAdoption, type AdoptStep } from './plan/adopting.js';
import { unlessRefused } from './plan/claim.js';
import { entryFor, type Outcome } from './plan/step.js';
import type { Result } from './result.js';
import type { Run } from './run.js';
import { transact } from './transact.js';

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
    const view = await observe(run, { entries, wanted });
    const steps = unlessRefused(wanted.map((ref) => planAdoption(view, ref, entries.get(keyOf(ref)), terms)));

    const adoptOne = async (locked: Run, step: AdoptStep, conflicts: number = 0): Promise<Outcome> => {
      const { ref, entry, change, task } = step;
      if (!task) return step;
      try {
        await markAndAbsorb(locked.api.client, run.id, ref, task, terms.managers);
        return { ref, change, entry: entryFor(ref, entry, { uid: task.uid }) };
      } catch (error) {
        if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
      }
      const next = planAdoption(await observe(locked, { entries, wanted: [ref] }, view), ref, entry, terms);
      if ('refusal' in next) throw new VerdictError('conflict', next.refusal);
      return adoptOne(locked, next, conflicts + 1);
    };
    return {
      steps,
      createHome: homeCreator(run, options),
      execute: (locked, journal) =>
        locked.api.client.each(
          steps.filter(({ task }) => task),
          (step) => journal.attempt(step, () => adoptOne(locked, step)),
        ),
    };
  });
}
