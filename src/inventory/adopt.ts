import { isStale } from '../kube/errors.js';
import type { Ref } from '../kube/resource.js';
import type { Entries, Entry } from '../ledger/entry.js';
import { nameOf } from '../ledger/format.js';
import { describe, keyOf } from '../manifest/identity.js';
import { markAndAbsorb } from './execute/absorb.js';
import { CONFLICTS } from './execute/put.js';
import { failureOf, VerdictError } from './failure.js';
import { fingerprintOf } from './fingerprint.js';
import { homeCreator } from './home.js';
import type { Live } from './observe/live.js';
import { observe } from './observe/observe.js';
import { sightingOf, type View } from './observe/view.js';
import type { AdoptOptions } from './options.js';
import { claim, unlessRefused, type Refusal } from './plan/claim.js';
import { entryFor, failed, outcome, type Outcome, type Step } from './plan/step.js';
import type { Result } from './result.js';
import type { Run } from './run.js';
import { transact } from './transact.js';

/** Makes live objects members. It also rebuilds a damaged ledger, keeping each entry that can still be read. */
export function adopt(
  run: Run,
  refs: readonly Ref[],
  options: AdoptOptions,
  managers: readonly string[],
): Promise<Result> {
  const wanted = [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];

  const adoptOne = async (locked: Run, entries: Entries, view: View, first: Step<Live>): Promise<Outcome> => {
    let step = first;
    for (let conflicts = 0; step.task; conflicts++) {
      const { ref, entry, change } = step;
      try {
        const { metadata } = await markAndAbsorb(locked.api.client, run.id, ref, step.task, managers);
        return {
          ref,
          change,
          entry: entryFor(ref, entry, { uid: metadata.uid, fingerprint: fingerprintOf(metadata) }),
        };
      } catch (error) {
        if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
      }
      const next = planAdoption(await observe(locked, { entries, wanted: [ref] }, view), ref, entry, options);
      if ('refusal' in next) throw new VerdictError('conflict', next.refusal);
      step = next;
    }
    return step;
  };

  return transact(run, 'adopt', async (entries) => {
    const view = await observe(run, { entries, wanted });
    const steps = unlessRefused(
      wanted.map((ref) => planAdoption(view, ref, entries.get(keyOf(ref)), options)),
    );
    return {
      steps,
      createHome: homeCreator(run, options),
      execute: (locked, journal) =>
        locked.api.client.each(
          steps.filter(({ task }) => task),
          (step) => journal.attempt(step, () => adoptOne(locked, entries, view, step)),
        ),
    };
  });
}

function planAdoption(
  view: View,
  ref: Ref,
  entry: Entry | undefined,
  { takeOver }: AdoptOptions,
): Step<Live> | Refusal {
  const sighting = sightingOf(view, ref);
  if (sighting.state === 'unknown') return failed(ref, entry, failureOf(sighting.error));
  if (sighting.state === 'absent')
    return failed(ref, entry, { reason: 'missing', message: 'it no longer exists' });
  const live = sighting.object;
  const claimed = claim(view, ref, live, entry, { adopt: true, takeOver });
  if ('refusal' in claimed) return { refusal: `${describe(ref)} ${claimed.refusal}` };

  const { uid } = live;
  if (live.markedBy === nameOf(view.id) && entry?.phase !== 'deleting') {
    if (entry?.uid === uid && !entry.phase) return outcome(ref, 'unchanged', entry);
    // Without a fingerprint, the next apply does not take the object for unchanged.
    return outcome(ref, 'adopted', entryFor(ref, entry, { uid }));
  }
  // Until it has our mark, the intent gives no UID that a later delete would trust.
  const intent = claimed.is === 'ours' && entry ? entry : entryFor(ref, entry, { phase: 'pending' });
  const why = { uid, ...(claimed.is === 'taken-over' && { reason: claimed.is }) };
  return { ...outcome(ref, 'adopted', intent, why), task: live };
}
