import type { Client } from '../../kube/client.js';
import { immutableFields, isStale } from '../../kube/errors.js';
import { get } from '../../kube/read.js';
import type { Stored } from '../../kube/resource.js';
import { CREATE_ONLY, mergePatch, serverSideApply } from '../../kube/write.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { DIGEST_MARK, IGNORE_FIELDS, ONCE, OWNER_MARK, RECREATE } from '../../manifest/annotations.js';
import { digest } from '../../manifest/digest.js';
import { keyOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { VerdictError } from '../failure.js';
import { fingerprintOf } from '../fingerprint.js';
import { withLiveValues } from '../ignore-fields.js';
import { ownerMark } from '../mark.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import type { ApplyOptions } from '../options.js';
import { planApply, type ApplyStep, type ApplyTask } from '../plan/applying.js';
import type { Pruning } from '../plan/pruning.js';
import { entryFor, outcome, type Outcome } from '../plan/step.js';
import type { Wanted } from '../resolve.js';
import type { Run } from '../run.js';
import { markAndAbsorb } from './absorb.js';
import { makeWay } from './recreate.js';

/** How often an object may change under a write before the run gives up on it. */
export const CONFLICTS = 20;

/** Creates or updates one object. Each write names the version that was read, so a conflict means: decide again. */
export async function put(
  run: Run,
  pruning: Pruning,
  first: ApplyStep,
  options: ApplyOptions,
): Promise<Outcome> {
  let { action, reason } = first.change;
  let step = first;
  for (let conflicts = 0; step.task; conflicts++) {
    const { ref, entry, task } = step;
    try {
      const { metadata } = await write(run.api.client, run.id, task);
      const once = task.wanted.manifest.metadata.annotations?.[ONCE] === 'true' || undefined;
      const written = entryFor(ref, entry, {
        uid: metadata.uid,
        once,
        fingerprint: once ? undefined : fingerprintOf(metadata),
      });
      const idle =
        task.do === 'update' &&
        action === 'updated' &&
        metadata.resourceVersion === task.live.resourceVersion;
      if (idle && step === first) return outcome(ref, 'unchanged', written);
      return outcome(ref, action, written, reason && { reason });
    } catch (error) {
      if (task.do === 'update' && recreates(task.wanted, error) && reason !== 'recreated') {
        await makeWay(run, pruning, task.wanted);
        [action, reason] = ['created', 'recreated'];
      } else if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
    }
    const entries = new Map(entry && [[keyOf(ref), entry]]);
    const view = await observe(run, { entries, wanted: [ref] }, pruning.view);
    const next = planApply(view, task.wanted, entry, options);
    if ('refusal' in next) throw new VerdictError('conflict', next.refusal);
    if (next.task?.do === 'create' && next.task.after)
      throw new VerdictError('terminating', 'someone else is deleting it');
    // After a lost reply the object is there, and it is still this run that made it so.
    if (next.change.action === 'adopted' || (next.change.action === 'created' && action !== 'created')) {
      ({ action, reason } = next.change);
    }
    step = next;
  }
  return step.change.action === 'failed' ? step : outcome(step.ref, action, step.entry, reason && { reason });
}

export const recreates = ({ manifest }: Wanted, error: unknown): boolean =>
  manifest.metadata.annotations?.[RECREATE] === 'true' && immutableFields(error).length > 0;

async function write(client: Client, id: InventoryId, task: ApplyTask): Promise<Stored> {
  const { wanted } = task;
  const { ref, manifest } = wanted;
  if (task.do === 'create')
    return serverSideApply(client, ref, bodyOf(id, wanted, manifest, { resourceVersion: CREATE_ONLY }));

  const { live, annotate } = task;
  const { uid } = live;
  let stored = live.markedBy === nameOf(id) ? undefined : await markAndAbsorb(client, id, ref, live);
  const latest = (): Pick<Live, 'uid' | 'resourceVersion'> => ({
    uid,
    resourceVersion: (stored?.metadata ?? live).resourceVersion,
  });
  if (task.do === 'annotate' || annotate) {
    stored = await mergePatch(client, ref, { metadata: { ...latest(), annotations: annotate } });
    if (task.do === 'annotate') return stored;
  }
  // The precondition also proves that these live values are still current.
  const ignores = manifest.metadata.annotations?.[IGNORE_FIELDS] !== undefined;
  const fields = ignores ? withLiveValues(manifest, await get(client, ref, 'whole')) : manifest;
  return serverSideApply(client, ref, bodyOf(id, wanted, fields, latest()));
}

/** What is sent: `fields` with our marks and the preconditions. */
export function bodyOf(
  id: InventoryId,
  { ref, manifest }: Wanted,
  fields: Manifest,
  preconditions: object,
): Manifest {
  const marks = { [OWNER_MARK]: ownerMark(id, ref), [DIGEST_MARK]: digest(manifest) };
  const annotations = { ...fields.metadata.annotations, ...marks };
  return { ...fields, metadata: { ...fields.metadata, ...preconditions, annotations } };
}
