import { hasCode } from '../../kube/errors.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { create, serverSideApply } from '../../kube/write.js';
import type { JsonObject, Manifest } from '../../manifest/object.js';
import type { Wanted } from '../member/wanted.js';
import { liveOf } from '../observe/live.js';
import type { ApplyOptions } from '../options.js';
import type { Run } from '../run/run.js';
import { fieldsOwnedBy } from './field-set.js';
import type { Handover } from './handover.js';
import { afterDrops, withManifest } from './local-apply.js';
import { bodyOf, followPlan, planUpdate, type UpdateTask } from './plan-update.js';
import { dryRunUpdate, PREVIEW } from './repair.js';
import { cannotCreateByApply } from './write.js';
import { applyPatch } from './patch.js';

export interface Preview {
  before?: Stored;
  after: JsonObject;
  /** Whether the write would report `unchanged` if the two are the same. */
  compares?: boolean;
}

/**
 * The object as `createObject` or `updateObject` would leave it, with their warnings and errors. Writes nothing.
 * With no `task` an apply would leave the object alone, and this shows what a plain write of it would change.
 */
export async function previewWrite(
  run: Run,
  wanted: Wanted,
  stored: Stored | undefined,
  task: UpdateTask | { do: 'create' | 'discard' | 'mark' | 'patch' } | undefined,
  options: ApplyOptions,
): Promise<Preview> {
  if (wanted.role === 'patch')
    return { ...(await applyPatch(run, wanted, { dryRun: true })), compares: true };
  if (!stored) return { after: await previewCreate(run, wanted) };
  const { ref } = wanted;
  const { drift, annotate } = task?.do === 'update' ? task : {};
  const update = { do: 'update', wanted, live: liveOf(stored, ref), drift, annotate } as const;
  const planned = await planUpdate(run, update, options, stored);
  const plan = task ? planned : { ...planned, removals: undefined, needsRecreate: undefined };
  const { after } = await followPlan(run, plan, {
    prepare: () => Promise.resolve(plan.stored),
    apply: (body) => dryRunApply(run, ref, body, plan.handover),
    applyRepaired: (_, { preview }) => Promise.resolve(preview),
  });
  return { before: stored, after, compares: plan.compares };
}

async function previewCreate({ id, api }: Run, wanted: Wanted): Promise<Stored> {
  const { ref, manifest } = wanted;
  const body = bodyOf(id, wanted, manifest);
  return serverSideApply(api.client, ref, body, PREVIEW).catch((error: unknown) => {
    if (!cannotCreateByApply(error, ref.name)) throw error;
    return create(api.client, ref, body, { ...PREVIEW, strict: true });
  });
}

/** The server has not seen the handover, so the fields that would move to us and then go are removed here. */
async function dryRunApply(
  run: Run,
  ref: Ref,
  body: Manifest,
  handover: Handover | undefined,
): Promise<Stored> {
  const applying = serverSideApply(run.api.client, ref, body, PREVIEW);
  if (!handover?.managedFields) return applying;
  const { stored, managedFields } = handover;
  const pruned = (object: Stored): JsonObject => afterDrops(ref, object, body, managedFields);

  try {
    const applied = await applying;
    const left = pruned(applied);
    return left === applied ? applied : await dryRunUpdate(run, ref, stored, left);
  } catch (error) {
    // With its old fields still in place the object may be invalid, as a probe with two handlers is. So may the
    // ports that the first dry run has only pretended to allocate, which for a health check's port is a 500.
    if (!hasCode(error, 422, 500) || pruned(stored) === stored) throw error;
    return dryRunUpdate(
      run,
      ref,
      stored,
      withManifest(pruned(stored), body, fieldsOwnedBy(ref, managedFields)),
    );
  }
}
