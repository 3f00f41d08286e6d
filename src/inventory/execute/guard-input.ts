import type { Ledger } from '../../ledger/format.js';
import type { GuardInput } from '../guards/guard.js';
import type { DeleteOptions } from '../options.js';
import type { Run } from '../run/run.js';
import { observeCascade, type PruneScope } from '../observe/cascade.js';
import { liveIn } from '../observe/observed.js';
import { readOwnRights } from '../observe/own-rights.js';

/** Adds to what was observed of the members all else that the guards need. */
export async function observeForPrune(
  run: Run,
  { ledger, ...membership }: PruneScope & Pick<GuardInput, 'wanted'> & { ledger: Ledger | undefined },
  mode: GuardInput['mode'],
  { dangerousDeleteContents: deleteContents = false }: DeleteOptions,
): Promise<GuardInput> {
  const { wanted, dropped } = membership;
  const observed = { ...membership.observed, droppedKinds: ledger?.droppedKinds ?? {} };
  const trustHeld = mode === 'prune' && !deleteContents && !run.dryRun;
  const [cascade, ownRights] = await Promise.all([
    observeCascade(run.api, { ...membership, observed }, dropped, trustHeld),
    readOwnRights(
      run,
      dropped.filter((entry) => liveIn(observed, entry)?.terminating === false),
    ),
  ]);
  const wantedUids = new Set(wanted.flatMap(({ ref }) => liveIn(observed, ref)?.uid ?? []));
  return {
    observed: { ...cascade, ownRights },
    wanted,
    wantedUids,
    dropped,
    stuck: new Map(),
    mode,
    deleteContents,
  };
}
