import { isStale } from '../../kube/errors.js';
import { mergePatch } from '../../kube/write.js';
import { nameOf } from '../../ledger/format.js';
import { FINGERPRINT_MARK } from '../../manifest/annotations.js';
import { describe } from '../../manifest/identity.js';
import { fingerprintOf } from '../member/fingerprint.js';
import { fingerprintMark, markedFingerprint } from '../member/holders.js';
import { fieldChanges } from '../merge/field-changes.js';
import { applyPatch, removePatch } from '../merge/patch.js';
import { createObject, updateObject, type Written } from '../merge/write.js';
import { isMarkedFor } from '../observe/live.js';
import { nothingObserved } from '../observe/observed.js';
import type { ApplyTask, PassOptions } from '../plan/apply.js';
import type { Run } from '../run/run.js';
import { withoutOurs, writeMarks } from './unmark.js';

export type WriteTask = Exclude<ApplyTask, { do: 'discard' }>;

/** Sends the writes of one task. An object that changes its role also loses what it had for the old one. */
export async function writeTask(run: Run, task: WriteTask, passOptions: PassOptions): Promise<Written> {
  const { id, owner, api } = run;
  const { ref, role, digest } = task.wanted;
  if (task.do === 'patch') {
    const observed = nothingObserved(id, owner);
    if (isMarkedFor(task.live, id))
      await writeMarks(api.client, observed, ref, task.live, withoutOurs(observed, ref, task.live));
    const { before, after } = await applyPatch(run, task.wanted);
    const wasPatched = task.live.patches?.has(nameOf(id));
    return { metadata: after.metadata, same: wasPatched && fieldChanges(ref, before, after).length === 0 };
  }

  const written = await writeMember(run, task, passOptions);
  const { metadata } = written;
  const isApplied = task.do === 'create' || task.do === 'update';
  if (role === 'shared' && isApplied && markedFingerprint(metadata) !== fingerprintOf(metadata)) {
    const annotations = { [FINGERPRINT_MARK]: fingerprintMark(digest, fingerprintOf(metadata)) };
    await mergePatch(api.client, ref, { metadata: { uid: metadata.uid, annotations } }).catch(
      (error: unknown) => {
        // It was deleted just after the write, which the next run sees.
        if (!isStale(error, ref.name)) throw error;
      },
    );
  }
  if (task.do !== 'create' && task.live.patches?.has(nameOf(id))) await removePatch(api.client, id, ref);
  return written;
}

async function writeMember(
  run: Run,
  task: Exclude<WriteTask, { do: 'patch' }>,
  passOptions: PassOptions,
): Promise<Written> {
  if (task.do === 'create') return createObject(run, task.wanted, passOptions);
  if (task.do !== 'mark') return updateObject(run, task, passOptions);
  const { wanted, live, annotate: annotations, ownerReferences, warning } = task;
  const metadata = { uid: live.uid, resourceVersion: live.resourceVersion, annotations, ownerReferences };
  const written = await mergePatch(run.api.client, wanted.ref, { metadata });
  if (warning) run.warn(`${describe(wanted.ref)}: ${warning}`);
  return written;
}
