import { untilAborted } from '../../kube/signals.js';
import type { Snapshot } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { normalize, type Normalized } from '../../manifest/normalize.js';
import type { ObjectInput } from '../../manifest/object.js';
import { applyTransaction } from '../execute/apply-transaction.js';
import { planHookSecret } from '../execute/delete-hooks.js';
import type { DryRunDetail } from '../execute/dry-run.js';
import { betweenHooks, observeForApply, type PassMemory } from '../execute/apply-reads.js';
import { observeForPrune } from '../execute/guard-input.js';
import { observe } from '../observe/observe.js';
import type { ApplyOptions } from '../options.js';
import { planApplies, type PassOptions } from '../plan/apply.js';
import { droppedFrom } from '../plan/claim.js';
import { skippedHooks } from '../plan/hooks.js';
import { resolveInput } from '../execute/input.js';
import { refuseEmpty } from '../execute/empty-input.js';
import { planRollout } from '../plan/rollout.js';
import { stabilize, type Stabilized } from '../plan/stabilize.js';
import { servedRefs } from '../member/wanted.js';
import { planWrites } from '../plan/writes.js';
import type { Result } from '../result.js';
import { runPasses, type PreparePass } from '../execute/passes.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import type { Transaction } from '../execute/transaction.js';
import { randomUUID } from 'node:crypto';
import type { Entries, Entry } from '../../ledger/entry.js';
import type { Earlier } from '../plan/overlap.js';

export function apply(
  target: Target,
  objects: readonly ObjectInput[] | Promise<readonly ObjectInput[]>,
  options: ApplyOptions,
  detail: DryRunDetail = 'actions',
): Promise<Result> {
  return withRun(target, options, async (run) => {
    const { maxPrune = 0 } = options;
    if (!Number.isInteger(maxPrune) || maxPrune < 0)
      throw new InputError('the limit on pruning must be a whole number, 0 or more');
    const check = (given: readonly ObjectInput[]): Normalized[] =>
      refuseEmpty(run, normalize(given), options);
    const valid =
      objects instanceof Promise
        ? untilAborted(run.signal, () => objects).then(check)
        : Promise.resolve(check(objects));
    const memory: PassMemory = {};
    let skipped: Result['skipped'] = [];
    const prepare: PreparePass = async (entries, ledger, earlier) => {
      const input = await resolveInput(
        run,
        refuseEmpty(run, await valid, options, entries),
        entries,
        options.inputs,
      );
      const stable = stabilize(input, entries, ledger, options.inputs, earlier);
      skipped = [...skippedHooks(input.hooks, options), ...stable.skipped];
      const passOptions: PassOptions = {
        ...options,
        sameInputs: options.inputs !== undefined && options.inputs === ledger?.rollout?.inputs,
        restarts: run.restarts,
        isNewCrd: (name) => run.patience.lasts('served', name),
        // The first pass has made the writes that the options force, and has had its one retry of each hook.
        ...(earlier && { full: false, absorbManagers: undefined, restarts: [] }),
      };
      return planPass(run, { ...stable, stored: entries, ledger, earlier, memory }, passOptions, detail);
    };
    const result = await meanwhile(valid, () => runPasses(run, 'apply', prepare));
    return skipped.length > 0 ? { ...result, skipped } : result;
  });
}

/** Starts the run while input is still to come. Refused input ends it, whatever else has gone wrong. */
async function meanwhile(input: Promise<unknown>, start: () => Promise<Result>): Promise<Result> {
  // Input that is at hand is refused before any request.
  await Promise.race([input, new Promise(setImmediate)]);
  const running = start();
  running.catch(() => undefined);
  await input;
  return running;
}

/** What one pass starts from. */
interface Start extends Stabilized {
  stored: Entries;
  ledger: Snapshot | undefined;
  earlier: Earlier | undefined;
  memory: PassMemory;
}

async function planPass(
  run: Run,
  start: Start,
  passOptions: PassOptions,
  detail: DryRunDetail,
): Promise<Transaction> {
  // Observe the members, the hooks that have entries, and what has left the input.
  const { input, entries, stored, ledger, earlier, memory } = start;
  const listed = [...input.members.values(), ...input.hooks.filter(({ ref }) => entries.has(keyOf(ref)))];
  const absent = droppedFrom(
    entries,
    new Set([...listed.map(({ ref }) => ref), ...start.omitted].map(keyOf)),
  );
  const isAdded = (entry: Entry): boolean => earlier?.added.has(keyOf(entry)) === true;
  const omitted = [
    ...start.omitted,
    ...absent.filter(isAdded).map((entry) => stored.get(keyOf(entry)) ?? entry),
  ];
  const unwanted = absent.filter((entry) => !isAdded(entry));
  const dropped = passOptions.prune === false ? [] : unwanted;
  const subjects = { ledger, entries, listed, omitted, dropped, roles: input.members };
  let observed = await observeForApply(run, subjects, earlier?.isAlone ? memory : {});

  // Plan the members, and from that, whether this is a new rollout.
  const applies = planApplies(observed, input.members, entries, passOptions);
  const { rollout, succession } =
    earlier && ledger?.rollout
      ? ({ rollout: ledger.rollout, succession: 'joins' } as const)
      : planRollout({ ledger, input, applies, entries, observed, passOptions });

  // Plan the hooks that are due.
  const unlisted =
    rollout.open && passOptions.hooks !== false
      ? input.hooks.filter(({ ref, hook }) => hook?.events.length && !entries.has(keyOf(ref)))
      : [];
  observed = await observe(run, { entries, wanted: servedRefs(unlisted) }, observed);
  const state = { observed, entries, progress: rollout, inputs: passOptions.inputs, passOptions };
  const writes = planWrites(state, input, rollout, applies);
  memory.betweenHooks = betweenHooks(state, writes);
  const { intent: deleteHooks, write: hookSecret } = await planHookSecret(
    run,
    ledger,
    input.hooks,
    passOptions,
  );
  // An operator's step never waits, so it has no claim to make against the next one.
  const takesOver = run.waits && !earlier && (succession === 'takes-over' || hookSecret !== undefined);
  const records = {
    rollout: { ...rollout, done: writes.done.length > 0 ? writes.done : undefined },
    deletion: undefined,
    takeover: succession === 'starts' ? undefined : takesOver ? { id: randomUUID() } : ledger?.takeover,
    deleteHooks,
  };

  // Observe what pruning would take with it.
  const spent = new Set(writes.spent.map(keyOf));
  const wanted = [...listed.filter(({ ref }) => !spent.has(keyOf(ref))), ...omitted.map((ref) => ({ ref }))];
  const guardInput = await observeForPrune(
    run,
    { ledger, observed, entries, wanted, dropped: [...writes.spent, ...dropped] },
    'prune',
    passOptions,
  );

  const unpruned = passOptions.prune === false ? unwanted : [];
  return applyTransaction(
    run,
    { input, state, stored, records, hookSecret, applies, writes, guardInput, unpruned, omitted, earlier },
    detail,
  );
}
