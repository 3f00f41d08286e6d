import type { Growth } from '../../ledger/capacity.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import type { ApplyOperation } from '../plan/apply.js';
import { putEntry } from '../plan/dependents.js';
import type { Operation, ObjectResult } from '../plan/operation.js';
import type { Records, Remaining } from '../plan/progress.js';
import type { Change } from '../result.js';
import type { Run } from '../run/run.js';
import type { HookSecret } from './delete-hooks.js';
import type { Schedule } from './schedule.js';

export type Verb = 'apply' | 'delete' | 'record' | 'adopt' | 'release';

/** For a verb whose objects need no order. The run's writes are fenced by the lock. */
export type DirectOperation = Operation<(locked: Run) => Promise<ObjectResult>>;

/** A verb's plan for one pass. Entries that have no operation stay as they are. */
export type Transaction = (
  | { operations: readonly Operation[]; schedule: Schedule }
  | { operations: readonly DirectOperation[]; schedule?: undefined }
) & {
  /** The entries that the operations start from, where those are not the stored ones. */
  entries?: Entries;
  /** The ledger's other keys, as they are stored with the intent. Those left out stay as they are. */
  records?: Records;
  /** For the rollout or deletion among the records, which the commit takes further. */
  remaining?: Remaining;
  /** Written before anything else. */
  hookSecret?: HookSecret;
  /** How the ledger's namespace is created if it is missing: as a member, or bare. */
  namespace?: ApplyOperation | 'bare';
  /** What the whole run is expected to do, where that is more than this pass. */
  forecast?: Change[];
  /** The changes of a dry run, where they are more than the forecast. */
  preview?: Change[];
  /** What the later passes will add to the ledger: entries, and more in each. */
  growth?: Growth & { entries?: readonly Entry[] };
  /** Remove the ledger if no entry is left. */
  final?: boolean;
};

/** The entries as they are stored with the lock, before the first write. */
export function intentOf(stored: Entries, { operations, entries = stored }: Transaction): Entries {
  const intent = new Map(entries);
  for (const { ref, entry } of operations) putEntry(intent, keyOf(ref), entry);
  return intent;
}
