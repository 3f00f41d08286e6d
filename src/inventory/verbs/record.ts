import type { Entry } from '../../ledger/entry.js';
import { describe } from '../../manifest/identity.js';
import type { ObjectInput } from '../../manifest/object.js';
import { failureOf } from '../run/failure.js';
import { namespaceCreator } from '../run/ledger-namespace.js';
import { readOf, type Observed } from '../observe/observed.js';
import type { RecordOptions } from '../options.js';
import { claim, unlessRefused, type Refusal } from '../plan/claim.js';
import { rememberDependents } from '../plan/dependents.js';
import { entryFor, failed, settled, type Operation } from '../plan/operation.js';
import { planPrune, prune, survey } from '../observe/for-prune.js';
import { resolve, validate, type Wanted } from '../plan/resolve.js';
import type { Result } from '../result.js';
import { withRun } from '../run/run.js';
import type { Target } from '../run/target.js';
import { transact } from '../run/transaction.js';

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
      const { observed } = pruning;
      const records = unlessRefused(
        [...wanted].map(([key, one]) => planRecord(observed, one, entries.get(key))),
      );
      const dropping = planPrune(pruning, records);
      const drops = rememberDependents(observed, dropping, dropping);
      return {
        operations: [...rememberDependents(observed, records, dropping), ...drops],
        createNamespace: namespaceCreator(run, options),
        execute: (locked, journal) => prune(locked, journal, pruning, drops, true),
      };
    });
  });
}

function planRecord(
  observed: Observed,
  { ref, origin, uid: given }: Wanted,
  entry: Entry | undefined,
): Operation | Refusal {
  const refuse = (why: string): Refusal => ({ refusal: `${origin}: ${describe(ref)} ${why}` });
  const read = readOf(observed, ref);
  if (read.state === 'unknown') return failed(ref, entry, failureOf(read.error));
  const live = read.state === 'live' ? read.object : undefined;
  if (live) {
    const claimed = claim(observed, ref, live, entry, { adopt: true });
    if ('refusal' in claimed) return refuse(claimed.refusal);
  }
  const uid = given ?? live?.uid ?? entry?.uid;
  if (uid === undefined) return refuse('does not exist');
  const known = entry?.uid === uid && entry.phase === undefined;
  return settled(ref, known ? 'unchanged' : 'recorded', entryFor(ref, entry, { uid }));
}
