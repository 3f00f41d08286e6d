import type { Entries } from '../../ledger/entry.js';
import type { Normalized } from '../../manifest/normalize.js';
import type { ObjectInput } from '../../manifest/object.js';
import { applyAll } from '../execute/applies.js';
import { applyOne } from '../execute/apply-one.js';
import { namespaceCreator } from '../run/ledger-namespace.js';
import type { ApplyOptions } from '../options.js';
import { isLedgerNamespace } from '../plan/order.js';
import { planApplies } from '../plan/apply.js';
import { droppedFrom } from '../plan/claim.js';
import { rememberDependents } from '../plan/dependents.js';
import { held } from '../plan/operation.js';
import { planPrune, prune, survey } from '../observe/for-prune.js';
import { rehearse, type Rehearsal } from '../execute/dry-run.js';
import { resolve, validate } from '../plan/resolve.js';
import type { Result } from '../result.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import { transact, type Transaction } from '../run/transaction.js';
import { awaitReady } from './wait.js';

const NO_PRUNE = { reason: 'no-prune', message: 'it is no longer wanted, and pruning is off' } as const;

/** validate → resolve → observe → plan → lock + intent → apply → prune → commit + unlock */
export function apply(
  target: Target,
  objects: readonly ObjectInput[],
  options: ApplyOptions,
  rehearsal: Rehearsal = 'verdicts',
): Promise<Result> {
  return withRun(target, options, async (run) => {
    const valid = validate(objects, options.allowEmpty);
    const result = await transact(run, 'apply', (entries) => plan(run, valid, entries, options, rehearsal));
    return options.wait && result.ok && !run.dryRun ? awaitReady(run, result) : result;
  });
}

async function plan(
  run: Run,
  valid: Normalized[],
  entries: Entries,
  options: ApplyOptions,
  rehearsal: Rehearsal,
): Promise<Transaction> {
  const wanted = await resolve(run, valid, entries);
  const prunes = options.prune ?? true;
  const pruning = await survey(run, entries, wanted, prunes ? 'prune' : 'keep-all', options);
  const planned = planApplies(pruning.observed, wanted, entries, options);
  const dropping = prunes
    ? planPrune(pruning, planned)
    : droppedFrom(entries, wanted).map((entry) => held(entry, NO_PRUNE));
  const applies = rememberDependents(pruning.observed, planned, dropping);
  const drops = rememberDependents(pruning.observed, dropping, dropping);
  const home = applies.find(({ ref, task }) => task && isLedgerNamespace(run.id, ref));
  return {
    operations: [...applies, ...drops],
    // The one object that precedes its entry. Its mark lets `delete` find it all the same.
    createNamespace: home ? () => applyOne(run, pruning, home, options) : namespaceCreator(run, options),
    rehearse: () => rehearse(run, wanted, pruning, applies, drops, options, rehearsal),
    async execute(locked, journal) {
      await applyAll(locked, journal, pruning, applies, options);
      const applied = applies.every((operation) => journal.changeOf(operation)?.action !== 'failed');
      await prune(locked, journal, pruning, drops, applied);
    },
  };
}
