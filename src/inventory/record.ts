import type { Entry } from '../ledger/entry.js';
import { describe } from '../manifest/identity.js';
import type { ObjectInput } from '../manifest/object.js';
import { failureOf } from './failure.js';
import { homeCreator } from './home.js';
import { sightingOf, type View } from './observe/view.js';
import type { RecordOptions } from './options.js';
import { claim, unlessRefused, type Refusal } from './plan/claim.js';
import { rememberDependents } from './plan/dependents.js';
import { entryFor, failed, outcome, type Step } from './plan/step.js';
import { planPrune, prune, survey } from './prune.js';
import { resolve, validate, type Wanted } from './resolve.js';
import type { Result } from './result.js';
import { withRun } from './run.js';
import type { Target } from './target.js';
import { transact } from './transact.js';

/** Puts objects in the ledger by their UIDs, and writes nothing to them. */
export function record(
  target: Target,
  objects: readonly ObjectInput[],
  options: RecordOptions,
): Promise<Result> {
  return withRun(target, options, (run) => {
    const valid = validate(objects, options.allowEmpty);
    return transact(run, 'record', async (entries) => {
      const wanted = await resolve(run, valid, entries);
      const pruning = await survey(run, entries, wanted, options.prune ? 'prune' : 'keep-all', options);
      const { view } = pruning;
      const records = unlessRefused([...wanted].map(([key, one]) => planRecord(view, one, entries.get(key))));
      const dropping = planPrune(pruning, records);
      const drops = rememberDependents(view, dropping, dropping);
      return {
        steps: [...rememberDependents(view, records, dropping), ...drops],
        createHome: homeCreator(run, options),
        execute: (locked, journal) => prune(locked, journal, pruning, drops, true),
      };
    });
  });
}

function planRecord(
  view: View,
  { ref, origin, uid: given }: Wanted,
  entry: Entry | undefined,
): Step | Refusal {
  const refuse = (why: string): Refusal => ({ refusal: `${origin}: ${describe(ref)} ${why}` });
  const sighting = sightingOf(view, ref);
  if (sighting.state === 'unknown') return failed(ref, entry, failureOf(sighting.error));
  const live = sighting.state === 'live' ? sighting.object : undefined;
  if (live) {
    const claimed = claim(view, ref, live, entry, { adopt: true });
    if ('refusal' in claimed) return refuse(claimed.refusal);
  }
  const uid = given ?? live?.uid ?? entry?.uid;
  if (uid === undefined) return refuse('does not exist');
  const known = entry?.uid === uid && entry.phase === undefined;
  return outcome(ref, known ? 'unchanged' : 'recorded', entryFor(ref, entry, { uid }));
}
