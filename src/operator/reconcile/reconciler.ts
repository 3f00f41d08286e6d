import type { Cluster } from '../../cluster/cluster.js';
import { connectionOf } from '../../cluster/connection.js';
import type { Stored } from '../../kube/resource.js';
import { withDeadline } from '../../kube/signals.js';
import { checkedNamespace } from '../../ledger/format.js';
import { InputError } from '../../manifest/errors.js';
import { valueAt, type ObjectInput } from '../../manifest/object.js';
import { unknownKeys } from './owner/near-miss.js';
import { ReconcilerCache } from './step/memory.js';
import { hasFinalizer, type ReconcileContext } from './step/context.js';
import { wasStopped, STEP_TIMEOUT_MS } from './step/deadlines.js';
import { ownerIntent, usersAnnotations } from './owner/intent.js';
import type { LoopLink } from './api/loop-link.js';
import type { Owner, ReconcilerOptions } from './api/options.js';
import { reportOrphan } from './adoption/orphans.js';
import type { Outcome, Reconciler, Step } from './api/outcome.js';
import { OwnerHandle } from './owner/handle.js';
import { identifyOwner, inventoryName, type OwnerId } from './owner/id.js';
import { ReadLog } from './step/read-log.js';
import { readyCondition, verdictOf } from './status/patch.js';
import { stepFailure } from './step/result.js';
import { addFinalizer } from './act.js';
import { mayBeAtRest } from './check.js';
import { settingsFor } from './user/settings.js';
import { cachedStep, liveStep } from './run-step.js';

type BeforeOwner = Omit<ReconcileContext, 'handle' | 'owner' | 'intent'>;

/** Makes the step that keeps an inventory for each owner, for any framework's loop or for `runController`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in ReconcilerOptions
export function createReconciler<O = Owner, State = any>(
  cluster: Cluster,
  options: ReconcilerOptions<O, State>,
): Reconciler {
  const ledgerNamespace = checkedNamespace(options.ledgerNamespace);
  checkOptions(options);
  const cache = new ReconcilerCache(ledgerNamespace);

  async function reconcile(given: ObjectInput, { signal: parent, loop: link }: Step = {}): Promise<Outcome> {
    const ownerId = identifyOwner(given);
    const id = { namespace: ledgerNamespace, name: inventoryName(ownerId) };
    const [state, loop] = [cache.stateOf(ownerId.uid), link as LoopLink | undefined];
    const blank: Outcome = { inventory: id, conditions: [], changes: [], warnings: [] };
    const warn = (message: string, reason?: string): void => {
      if (!blank.warnings.includes(message)) blank.warnings.push(message);
      if (reason) state.events.addFinding({ type: 'Warning', reason, message });
    };

    const attempt = (signal: AbortSignal): Promise<Partial<Outcome>> => {
      signal.throwIfAborted();
      const [connection, reads] = [connectionOf(cluster), new ReadLog()];
      const client = connection.client.with({ signal, wrapReader: reads.wrap, onApplied: reads.noteApplied });
      const api = { ...connection, client };
      const shared = { options: options as ReconcilerOptions, cache, state, loop, id, warn };
      const thisStep = { follows: state.settled };
      return stepFor(
        ownerId,
        { ...shared, thisStep, api, reads, signal, startedAt: performance.now() },
        parent,
      );
    };
    try {
      return {
        ...blank,
        ...(await withDeadline({ timeoutMs: parent ? Infinity : STEP_TIMEOUT_MS, parent }, attempt)),
      };
    } catch (thrown) {
      if (parent && wasStopped(parent)) parent.throwIfAborted();
      // The owner could not even be read, so there is no status to write to.
      const { deletionTimestamp, generation = 0 } = given.metadata as Owner['metadata'];
      const result = stepFailure(deletionTimestamp ? 'DeleteFailed' : 'ApplyFailed', thrown);
      const conditions = [readyCondition(verdictOf(result), generation, state.ready)];
      if (state.interests) loop?.watch(state.interests);
      return { ...blank, conditions, error: result.error, requeueAfterMs: state.retry.afterFailure(true) };
    }
  }

  return Object.assign(reconcile, { ledgerNamespace });
}

/** Under a mistyped name, a `finalize` or the `settings` that retain the members would never be called. */
function checkOptions(options: object): void {
  const names = ['render', 'preflight', 'status', 'finalize', 'onStatus', 'settings'];
  const typo = unknownKeys(options, names).find(
    ({ key, meant }) => meant && typeof valueAt(options, key) === 'function',
  );
  if (typo)
    throw new InputError(`there is no option ${JSON.stringify(typo.key)}: did you mean ${typo.meant ?? ''}?`);
}

async function stepFor(ownerId: OwnerId, base: BeforeOwner, parent?: AbortSignal): Promise<Partial<Outcome>> {
  const { api, cache, loop, state } = base;
  const hopeful = loop !== undefined && (state.isNew || state.settled?.atRest === true);
  // A framework's cache may still hold an owner that is gone, whose members nobody would delete.
  // So the given owner is never used, and the loop's own copy only to find that there is nothing to do.
  const watched = hopeful && loop.watchedOwner?.metadata.uid === ownerId.uid ? loop.watchedOwner : undefined;
  const handle = await OwnerHandle.open(api, ownerId, watched);
  const contextFor = (owner: Stored): ReconcileContext => {
    const intent = ownerIntent(owner);
    state.track(intent);
    const copy = structuredClone(owner) as unknown as Owner;
    // A render that copies its owner's annotations must not get ours, which would roll its pods.
    copy.metadata.annotations = usersAnnotations(owner.metadata);
    if (!copy.metadata.annotations) delete copy.metadata.annotations;
    return { ...base, handle, intent, owner: copy };
  };

  if (hopeful && handle.current) {
    const context = contextFor(handle.current);
    const outcome = mayBeAtRest(context) ? await cachedStep(context, parent) : undefined;
    if (outcome) return outcome;
    base.reads.clear();
    if (watched) await confirmOwner(context);
  }
  if (!handle.alive) cache.forgetRender(ownerId.uid);
  if (handle.current) return liveStep(contextFor(handle.current), parent);
  const orphan = await reportOrphan(api.client, base.id, ownerId, state.failures);
  return { warnings: orphan ? [orphan] : [] };
}

/** Replaces the watch's copy of the owner with the server's. For a new owner, the reply to its finalizer is that. */
async function confirmOwner(context: ReconcileContext): Promise<void> {
  const { api, handle, state } = context;
  const watched = handle.current;
  if (state.isNew && handle.alive && !hasFinalizer(context)) {
    const settings = await settingsFor(context);
    // The step tries again, and reports a failure.
    if (!(settings instanceof Error || settings.suspend)) await addFinalizer(context).catch(() => undefined);
  }
  if (handle.current === watched) await handle.refresh(api);
}
