import { hasCode, isAbsent } from '../../kube/errors.js';
import { sleep } from '../../kube/retry.js';
import { create, ONLY_IF_ABSENT, serverSideApply } from '../../kube/write.js';
import { liveOf } from '../observe/live.js';
import type { ApplyTerms } from '../plan/apply.js';
import { exceedsQuota } from '../plan/room.js';
import type { Wanted } from '../plan/wanted.js';
import type { Run } from '../run/run.js';
import { bodyOf, updateObject, type Written } from './update.js';

const QUOTA_RELEASE_MS = 30_000;

/** Some aggregated servers look for the object before they apply, and some refuse a resourceVersion on a new one. */
export const cannotCreateByApply = (error: unknown, name: string): boolean =>
  isAbsent(error, name) || (hasCode(error, 400, 403, 422, 500) && /resource ?version/i.test(error.message));

/** Conflicts with any object that exists. */
export async function createObject(run: Run, wanted: Wanted, terms: ApplyTerms): Promise<Written> {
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

/** For the successor of an object that was just deleted: a controller gives its quota back a moment later. */
export async function createSuccessor(run: Run, wanted: Wanted, terms: ApplyTerms): Promise<Written> {
  const until = performance.now() + QUOTA_RELEASE_MS;
  for (let ms = 50; ; ms *= 2) {
    try {
      return await createObject(run, wanted, terms);
    } catch (error) {
      if (!exceedsQuota(error) || !run.waits || performance.now() > until) throw error;
    }
    await sleep(Math.min(ms, 1000), run.signal);
  }
}
