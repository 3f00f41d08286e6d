import { hasCode, isStale } from '../../kube/errors.js';
import { create, remove } from '../../kube/write.js';
import { keyOf } from '../../manifest/identity.js';
import { ExplainedError } from '../run/failure.js';
import { keepMarkers } from '../member/keep-markers.js';
import { observe } from '../observe/observe.js';
import { observeCascade } from '../observe/cascade.js';
import { liveIn } from '../observe/observed.js';
import { planPrunes, type PruneOperation, type Pruning } from '../plan/prune.js';
import { stillTerminating } from '../plan/waiting.js';
import type { Wanted } from '../plan/resolve.js';
import type { Run } from '../run/run.js';
import { awaitGone } from './gone.js';

/** Deletes a member that cannot be updated, so that it can be created again. */
export async function deleteForRecreate(run: Run, pruning: Pruning, wanted: Wanted): Promise<void> {
  for (let conflicts = 0; ; conflicts++) {
    const { ref, task } = await mayRecreate(run, pruning, wanted);
    if (!task) return;
    try {
      if (await remove(run.api.client, ref, task.live)) return;
    } catch (error) {
      if (isStale(error, ref.name) && conflicts < 5) continue;
      throw error;
    }
    const [left] = await awaitGone(run, [{ ref, live: task.live }]);
    if (!left) return;
    const { reason, message } = stillTerminating(ref, left.live);
    throw new ExplainedError(reason, message);
  }
}

/** Rejects unless the new object would be accepted, and the delete guards let the old one go. Writes nothing. */
export async function mayRecreate(run: Run, pruning: Pruning, wanted: Wanted): Promise<PruneOperation> {
  const { ref, manifest } = wanted;
  const marker = keepMarkers(manifest.metadata).prune;
  if (marker) throw refusal(`it is marked ${marker}`);
  // The server validates an object before it finds that the name is taken.
  await create(run.api.client, ref, manifest, { dryRun: true, strict: true }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });

  const { observed, entries, dropped } = pruning;
  const entry = { ...ref, uid: liveIn(observed, ref)?.uid, dependents: entries.get(keyOf(ref))?.dependents };
  // With pruning off, the members that are no longer wanted must survive too, and have not been read.
  const known = new Set([...pruning.wanted.map((one) => keyOf(one.ref)), ...dropped.map(keyOf)]);
  const unpruned = [...entries.values()].filter((member) => !known.has(keyOf(member)));
  await observe(
    run,
    { entries: new Map([...entries, [keyOf(ref), entry]]), wanted: unpruned, dropped: [ref] },
    observed,
  );
  const asIfDropped: Pruning = {
    ...pruning,
    wanted: [
      ...pruning.wanted.filter((other) => other.ref !== ref),
      ...unpruned.map((member) => ({ ref: member })),
    ],
    wantedUids: new Set(),
    dropped: [entry, ...dropped],
  };
  await observeCascade(run.api, asIfDropped, [ref]);
  const [operation] = planPrunes(asIfDropped);
  if (operation?.change.action === 'deleted') return operation;
  throw refusal(operation?.change.message ?? '');
}

const refusal = (why: string): ExplainedError =>
  new ExplainedError('immutable', `it has an immutable change, and cannot be recreated: ${why}`);
