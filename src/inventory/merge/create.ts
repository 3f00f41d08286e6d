import { hasCode, isAbsent } from '../../kube/errors.js';
import { create, ONLY_IF_ABSENT, serverSideApply } from '../../kube/write.js';
import { liveOf } from '../observe/live.js';
import type { ApplyOptions } from '../options.js';
import type { Wanted } from '../member/wanted.js';
import type { Run } from '../run/run.js';
import { bodyOf, updateObject, type Written } from './update.js';

/** Some aggregated servers look for the object before they apply, and some refuse a resourceVersion on a new one. */
export const cannotCreateByApply = (error: unknown, name: string): boolean =>
  isAbsent(error, name) || (hasCode(error, 400, 403, 422, 500) && /resource ?version/i.test(error.message));

/** Conflicts with any object that exists. */
export async function createObject(run: Run, wanted: Wanted, terms: ApplyOptions): Promise<Written> {
  const { ref, manifest } = wanted;
  const { id, api } = run;
  try {
    return await serverSideApply(
      api.client,
      ref,
      bodyOf(id, wanted, manifest, { resourceVersion: ONLY_IF_ABSENT }),
    );
  } catch (error) {
    if (!cannotCreateByApply(error, ref.name)) throw error;
  }
  const created = await create(api.client, ref, bodyOf(id, wanted, manifest, {}), { strict: true });
  // Only the fields that an apply owns show drift, and are removed when they are dropped.
  return updateObject(run, { do: 'update', wanted, live: liveOf(created, ref) }, terms);
}
