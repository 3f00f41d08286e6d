import { hasCode, isAbsent } from '../../kube/errors.js';
import type { Metadata, Stored } from '../../kube/resource.js';
import { create, mergePatch, ONLY_IF_ABSENT, serverSideApply } from '../../kube/write.js';
import { IGNORE_FIELDS } from '../../manifest/annotations.js';
import { describe, isSecret } from '../../manifest/identity.js';
import type { JsonObject } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import type { Wanted } from '../member/wanted.js';
import { liveOf } from '../observe/live.js';
import type { ApplyOptions } from '../options.js';
import type { Run } from '../run/run.js';
import { fieldChanges } from './field-changes.js';
import { asFieldSet, pathsOf } from './field-set.js';
import { handOver } from './handover.js';
import {
  atVersion,
  bodyOf,
  followPlan,
  planUpdate,
  type UpdateSteps,
  type UpdateTask,
} from './plan-update.js';

export interface Written {
  metadata: Metadata;
  /** Nothing but our marks has changed. */
  same?: boolean;
}

/** Some aggregated servers look for the object before they apply, and some refuse a resourceVersion on a new one. */
export const cannotCreateByApply = (error: unknown, name: string): boolean =>
  isAbsent(error, name) || (hasCode(error, 400, 403, 422, 500) && /resource ?version/i.test(error.message));

/** Conflicts with any object that exists. */
export async function createObject(run: Run, wanted: Wanted, options: ApplyOptions): Promise<Written> {
  const { ref, manifest } = wanted;
  const { client } = run.api;
  const body = bodyOf(run.id, wanted, manifest);
  // As an export gives it.
  if (isSecret(ref) && manifest.metadata.annotations?.[IGNORE_FIELDS] === '/data' && !manifest.data)
    run.warn(`${describe(ref)} is created empty, since its manifest has no values: put them in`);
  try {
    return await serverSideApply(client, ref, {
      ...body,
      metadata: { ...body.metadata, resourceVersion: ONLY_IF_ABSENT },
    });
  } catch (error) {
    if (!cannotCreateByApply(error, ref.name)) throw error;
  }
  const created = await create(client, ref, body, { strict: true });
  // Only the fields that an apply owns show drift, and are removed when they are dropped.
  return updateObject(run, { do: 'update', wanted, live: liveOf(created, ref) }, options);
}

/** Applies a manifest to the live object. That is one request, unless old managers or drift call for more. */
export async function updateObject(run: Run, task: UpdateTask, options: ApplyOptions): Promise<Written> {
  const { before, after } = await followPlan(run, await planUpdate(run, task, options), writes(run, task));
  const { metadata } = after;
  const same = before
    ? fieldChanges(task.wanted.ref, before, after).length === 0
    : metadata.resourceVersion === task.live.resourceVersion;
  return { metadata, same };
}

function writes(run: Run, task: UpdateTask): UpdateSteps {
  const { client } = run.api;
  const {
    wanted: { ref },
    live,
    annotate: annotations,
    ownerReferences,
  } = task;
  const patchMetadata = (
    { uid, resourceVersion }: { uid?: unknown; resourceVersion?: unknown },
    fields: object,
    depth?: 'whole',
  ): Promise<Stored> => mergePatch(client, ref, { metadata: { uid, resourceVersion, ...fields } }, { depth });
  return {
    async prepare({ handover, stored }) {
      const before = handover ? await handOver(run, ref, live, handover) : stored;
      if (!annotations && task.do === 'update') return before;
      return patchMetadata(before?.metadata ?? live, { annotations, ownerReferences }, 'whole');
    },
    apply: (body, before) => serverSideApply(client, ref, body, { depth: before ? 'whole' : 'metadata' }),
    async applyRepaired(given, { managedFields, removed, body = given }) {
      const { metadata } = await patchMetadata(body.metadata as JsonObject, { managedFields });
      const applied = await serverSideApply(client, ref, atVersion(body, metadata), { depth: 'whole' });
      const edits = removed.filter(({ editors }) => editors.length > 0);
      if (edits.length === 0) return applied;
      const editors = [...new Set(edits.flatMap((edit) => edit.editors))].join(', ');
      const paths = listSome(pathsOf(asFieldSet(edits)), 5);
      run.warn(`${describe(ref)}: removed ${paths}, set by ${editors}, to match the manifest`);
      return applied;
    },
  };
}
