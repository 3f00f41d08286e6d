import type { Client } from '../../kube/client.js';
import { immutableFields, isStale } from '../../kube/errors.js';
import type { Stored } from '../../kube/resource.js';
import { ONLY_IF_ABSENT, mergePatch, serverSideApply } from '../../kube/write.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { DIGEST_MARK, IGNORE_FIELDS, ONCE, OWNER_MARK, RECREATE } from '../../manifest/annotations.js';
import { digest } from '../../manifest/digest.js';
import { keyOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { ExplainedError } from '../run/failure.js';
import { fingerprintOf } from '../member/fingerprint.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { ownerMark } from '../member/mark.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import type { ApplyOptions } from '../options.js';
import { planApply, type ApplyOperation, type ApplyTask } from '../plan/apply.js';
import type { Pruning } from '../plan/prune.js';
import { entryFor, settled, type Settled } from '../plan/operation.js';
import type { Wanted } from '../plan/resolve.js';
import type { Run } from '../run/run.js';
import { markAndAbsorb } from './field-managers.js';
import { deleteForRecreate } from './recreate.js';

/** How often an object may change under a write before the run gives up on it. */
export const CONFLICTS = 20;

/** Creates or updates one object. Each write names the version that was read, so a conflict means: decide again. */
export async function applyOne(
  run: Run,
  pruning: Pruning,
  first: ApplyOperation,
  options: ApplyOptions,
): Promise<Settled> {
  let { action, reason } = first.change;
  let operation = first;
  for (let conflicts = 0; operation.task; conflicts++) {
    const { ref, entry, task } = operation;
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
      if (idle && operation === first) return settled(ref, 'unchanged', written);
      return settled(ref, action, written, reason && { reason });
    } catch (error) {
      if (task.do === 'update' && recreates(task.wanted, error) && reason !== 'recreated') {
        await deleteForRecreate(run, pruning, task.wanted);
        [action, reason] = ['created', 'recreated'];
      } else if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
    }
    const entries = new Map(entry && [[keyOf(ref), entry]]);
    const observed = await observe(run, { entries, wanted: [ref] }, pruning.observed);
    const next = planApply(observed, task.wanted, entry, options);
    if ('refusal' in next) throw new ExplainedError('conflict', next.refusal);
    if (next.task?.do === 'create' && next.task.after)
      throw new ExplainedError('terminating', 'someone else is deleting it');
    // After a lost reply the object is there, and it is still this run that made it so.
    if (next.change.action === 'adopted' || (next.change.action === 'created' && action !== 'created')) {
      ({ action, reason } = next.change);
    }
    operation = next;
  }
  return operation.change.action === 'failed'
    ? operation
    : settled(operation.ref, action, operation.entry, reason && { reason });
}

export const recreates = ({ manifest }: Wanted, error: unknown): boolean =>
  manifest.metadata.annotations?.[RECREATE] === 'true' && immutableFields(error).length > 0;

async function write(client: Client, id: InventoryId, task: ApplyTask): Promise<Stored> {
  const { wanted } = task;
  const { ref, manifest } = wanted;
  if (task.do === 'create')
    return serverSideApply(client, ref, bodyOf(id, wanted, manifest, { resourceVersion: ONLY_IF_ABSENT }));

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
  const fields = ignores ? withLiveValues(manifest, await client.reader.get(ref, 'whole')) : manifest;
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
