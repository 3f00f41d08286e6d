import { isRefusal } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { retryOnConflict } from '../../kube/retry.js';
import { nameOf, type Ledger } from '../../ledger/format.js';
import { describe, keyOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { handOver, planHandover, readAsObserved, warnOfLeftover, type Handover } from '../merge/handover.js';
import { observe } from '../observe/observe.js';
import { presentIn, type Observed } from '../observe/observed.js';
import type { AdoptOptions } from '../options.js';
import { adoptedEntry, planAdoption, type AdoptOperation } from '../plan/adopt.js';
import { unlessRefused } from '../plan/claim.js';
import type { Leftover } from '../merge/field-transfer.js';
import type { ObjectResult } from '../plan/operation.js';
import type { Result } from '../result.js';
import { ExplainedError } from '../failure.js';
import type { Run } from '../run/run.js';
import { leftDeleteHooks, type HookSecret } from '../execute/delete-hooks.js';
import { transact } from '../execute/pass.js';
import { roleOf } from '../../manifest/annotations.js';

export interface Adoptee {
  ref: Ref;
  manifest?: Manifest;
  /** They are written together with the mark, so that it is never a member without them. */
  annotations?: Record<string, string>;
}

/** What else is taken over from the old tool. */
export interface OldTool {
  managers?: readonly string[];
  planHooks?: (ledger: Ledger | undefined) => Promise<HookSecret | undefined>;
}

/** Makes live objects members. It also rebuilds a damaged ledger, keeping each entry that can still be read. */
export async function adopt(
  run: Run,
  objects: readonly Adoptee[],
  options: AdoptOptions,
  { managers: toolManagers, planHooks }: OldTool,
): Promise<Result> {
  const { takeOver, absorbManagers } = options;
  const byKey = new Map(objects.map((object) => [keyOf(object.ref), object]));
  const wanted = [...byKey.values()].map(({ ref }) => ref);
  const roles = new Map(
    [...byKey].flatMap(([key, { manifest }]) => {
      const role = roleOf(manifest?.metadata.annotations);
      return role ? [[key, { role }]] : [];
    }),
  );
  const leftovers = new Map<string, Leftover[]>();
  const handoverOf = async (within: Run, ref: Ref, stored: Handover['stored']): Promise<Handover> => {
    const claim = { manifest: byKey.get(keyOf(ref))?.manifest, absorbManagers, toolManagers };
    const handover = await planHandover(within, ref, stored, claim, true);
    leftovers.set(describe(ref), handover.leftovers);
    return handover;
  };

  /** The objects that have fields to move. One that lacks our mark is written in any case, and read then. */
  const withFieldsToMove = async (observed: Observed): Promise<Set<string>> => {
    const keys = new Set<string>();
    const marked = presentIn(observed, wanted).filter(
      ({ ref, live }) =>
        !live.holders &&
        roles.get(keyOf(ref))?.role !== 'patch' &&
        (run.dryRun || live.markedBy === nameOf(run.id)),
    );
    await run.api.client.each(marked, async ({ ref }) => {
      try {
        const stored = await run.api.client.reader.get(ref, 'whole');
        if (stored && !(await handoverOf(run, ref, stored)).managedFields) return;
      } catch (error) {
        // Its task meets the same refusal, and fails that object alone.
        if (!isRefusal(error)) throw error;
      }
      keys.add(keyOf(ref));
    });
    return keys;
  };

  const result = await transact(run, 'adopt', async (entries, ledger) => {
    const observed = await observe(run, { entries, wanted, roles });
    const moving = await withFieldsToMove(observed);
    for (const [key, { annotations = {} }] of byKey) if (Object.keys(annotations).length > 0) moving.add(key);
    const hookSecret = await planHooks?.(ledger);
    const deleteHooks = hookSecret?.record ?? (ledger || run.owner ? undefined : await leftDeleteHooks(run));
    const plan = (now: Observed, ref: Ref): ReturnType<typeof planAdoption> =>
      planAdoption(now, ref, entries.get(keyOf(ref)), {
        takeOver,
        ...roles.get(keyOf(ref)),
        fieldsMove: moving.has(keyOf(ref)),
      });
    const operations = unlessRefused(wanted.map((ref) => plan(observed, ref)));

    const adoptOne = (locked: Run, first: AdoptOperation): Promise<ObjectResult> =>
      retryOnConflict(first.ref.name, async (conflicts) => {
        const { ref } = first;
        const next =
          conflicts === 0
            ? first
            : plan(await observe(locked, { entries, wanted: [ref], roles }, observed), ref);
        if ('refusal' in next) throw new ExplainedError('conflict', next.refusal);
        const { entry, change, task: live, marks } = next;
        if (!live) return next;
        const stored = await readAsObserved(locked, ref, live);
        // The fields of a shared object are as its last writer left them.
        const handover = live.holders
          ? { stored, managedFields: undefined, adopting: false, leftovers: [] }
          : await handoverOf(locked, ref, stored);
        await handOver(locked, ref, live, handover, { ...byKey.get(keyOf(ref))?.annotations, ...marks });
        return { ref, change, entry: adoptedEntry(ref, entry, live.uid) };
      });
    return {
      operations: operations.map((operation) => ({
        ...operation,
        task: operation.task && ((locked: Run) => adoptOne(locked, operation)),
      })),
      hookSecret,
      ...(deleteHooks && { records: { deleteHooks } }),
      namespace: options.createNamespace ? 'bare' : undefined,
    };
  });
  warnByManager(run, leftovers);
  return result;
}

/** With no manifests nearly every object has some, so there is one warning for each manager. */
function warnByManager(run: Run, byObject: ReadonlyMap<string, Leftover[]>): void {
  const all = [...byObject].flatMap(([object, leftovers]) =>
    leftovers.map((leftover) => ({ object, ...leftover })),
  );
  all.sort((a, b) => (a.object < b.object ? -1 : 1));
  for (const manager of new Set(all.map((each) => each.manager))) {
    const own = all.filter((each) => each.manager === manager);
    warnOfLeftover(
      run,
      own.map(({ object }) => object),
      { manager, paths: own.flatMap(({ paths }) => paths) },
    );
  }
}
