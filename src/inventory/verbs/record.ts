import type { Entry } from '../../ledger/entry.js';
import { InputError } from '../../manifest/errors.js';
import { describe, keyOf } from '../../manifest/identity.js';
import type { ObjectInput } from '../../manifest/object.js';
import { observeForPrune } from '../execute/guard-input.js';
import { observe } from '../observe/observe.js';
import { nothingObserved, readOf, type Observed } from '../observe/observed.js';
import type { RecordOptions } from '../options.js';
import { claim, droppedFrom, unlessRefused, type Refusal } from '../plan/claim.js';
import { entryFor, failed, resultFor, type ObjectResult } from '../plan/operation.js';
import { checkMaxPrune, planPrunes } from '../plan/prune.js';
import { placementProblems, resolve } from '../execute/resolve.js';
import { refuseEmpty } from '../execute/empty-input.js';
import { normalize } from '../../manifest/normalize.js';
import { gateStage, pruneStages, refsOf, type Stage } from '../plan/schedule.js';
import type { Placed } from '../member/wanted.js';
import type { Result } from '../result.js';
import { failureOf } from '../failure.js';
import { withRun } from '../run/run.js';
import type { Target } from '../run/target.js';
import { runPasses } from '../execute/passes.js';
import { wasPlanned } from '../plan/overlap.js';
import { roleOf } from '../../manifest/annotations.js';

/** Puts objects in the ledger by their UIDs, and writes nothing to them. */
export function record(
  target: Target,
  objects: readonly ObjectInput[],
  options: RecordOptions,
): Promise<Result> {
  return withRun(target, options, (run) => {
    const valid = normalize(objects);
    refuseEmpty(run, valid, options);
    return runPasses(run, 'record', async (entries, ledger, earlier) => {
      const resolved = await resolve(
        run,
        refuseEmpty(run, valid, { prune: false, ...options }, entries),
        entries,
      );
      const placed = resolved.placed.filter(({ ref }) => !earlier?.removed.has(keyOf(ref)));
      const problems = placementProblems(run, placed);
      if (problems.length > 0) throw new InputError(problems);
      const wanted = refsOf(placed);
      const unwanted = options.prune ? droppedFrom(entries, new Set(wanted.map(keyOf))) : [];
      const dropped = unwanted.filter((entry) => wasPlanned(earlier, entry));
      const staying = unwanted.filter((entry) => !wasPlanned(earlier, entry));
      const observed = await observe(
        run,
        { entries, wanted: [...wanted, ...staying], dropped },
        nothingObserved(run.id, run.owner ?? ledger?.owner),
      );
      const guardInput = await observeForPrune(
        run,
        { ledger, observed, entries, wanted: [...placed, ...staying.map((ref) => ({ ref }))], dropped },
        'prune',
        options,
      );
      const prunes = planPrunes(guardInput);
      checkMaxPrune(prunes, options.maxPrune);
      const records = unlessRefused(
        placed.map((one) => planRecord(observed, one, entries.get(keyOf(one.ref)))),
      );
      const stages: Stage[] = [
        { do: 'apply', operations: records },
        gateStage({ until: 'written', objects: wanted }),
        ...pruneStages(run.id, prunes, entries),
      ];
      const schedule = { stages, wanted: new Map(), entries, guardInput, passOptions: options };
      return {
        operations: [...records, ...prunes],
        schedule,
        namespace: options.createNamespace ? 'bare' : undefined,
      };
    });
  });
}

function planRecord(
  observed: Observed,
  { ref, origin, manifest, uid: given }: Placed,
  entry: Entry | undefined,
): ObjectResult | Refusal {
  const refuse = (why: string): Refusal => ({ refusal: `${origin}: ${describe(ref)} ${why}` });
  const role = roleOf(manifest.metadata.annotations) ?? entry?.role;
  if (role)
    return refuse(
      `is ${role === 'patch' ? 'patched' : role}, which takes a mark on it, so it cannot be recorded. Apply it`,
    );
  const read = readOf(observed, ref);
  if (read.state === 'unknown') return failed(ref, entry, failureOf(read.error));
  const live = read.state === 'live' ? read.object : undefined;
  if (live) {
    const claimed = claim(observed, ref, live, entry, { adopt: true });
    if ('refusal' in claimed) return { ...claimed, ...refuse(claimed.refusal) };
  }
  const uid = given ?? live?.uid ?? entry?.uid;
  if (uid === undefined) return refuse('does not exist');
  const known = entry?.uid === uid && entry.phase === undefined;
  return resultFor(ref, known ? 'unchanged' : 'recorded', entryFor(ref, entry, { uid }));
}
