import { hasCode, isStale } from '../../kube/errors.js';
import { create, remove } from '../../kube/write.js';
import { keyOf } from '../../manifest/identity.js';
import { VerdictError } from '../failure.js';
import { observe } from '../observe/observe.js';
import { observeSurroundings } from '../observe/surroundings.js';
import { liveIn } from '../observe/view.js';
import { planDrops, type DropStep, type Pruning } from '../plan/pruning.js';
import { stillTerminating } from '../plan/waiting.js';
import type { Wanted } from '../resolve.js';
import type { Run } from '../run.js';
import { awaitGone } from './gone.js';

/** Deletes a member that cannot be updated, so that it can be created again. */
export async function makeWay(run: Run, pruning: Pruning, wanted: Wanted): Promise<void> {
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
    throw new VerdictError(reason, message);
  }
}

/** Rejects unless the new object would be accepted, and the delete guards let the old one go. Writes nothing. */
export async function mayRecreate(run: Run, pruning: Pruning, wanted: Wanted): Promise<DropStep> {
  const { ref, manifest } = wanted;
  // The server validates an object before it finds that the name is taken.
  await create(run.api.client, ref, manifest, { dryRun: true }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });

  const { view } = pruning;
  const entry = {
    ...ref,
    uid: liveIn(view, ref)?.uid,
    dependents: pruning.entries.get(keyOf(ref))?.dependents,
  };
  await observe(run, { entries: new Map([[keyOf(ref), entry]]), dropped: [ref] }, view);
  const others = pruning.wanted.filter((other) => other !== wanted);
  const alone = { ...pruning, wanted: others, wantedUids: new Set<string>(), dropped: [entry] };
  await observeSurroundings(run.api, alone, [ref]);
  const [step] = planDrops(alone);
  if (step?.change.action === 'deleted') return step;
  const message = `it has an immutable change, and cannot be recreated: ${step?.change.message ?? ''}`;
  throw new VerdictError('immutable', message);
}
