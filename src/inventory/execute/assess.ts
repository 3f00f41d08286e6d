import type { Api } from '../../kube/read-many.js';
import type { Ref } from '../../kube/resource.js';
import { DIGEST_MARK } from '../../manifest/annotations.js';
import { keyOf } from '../../manifest/identity.js';
import { isJob } from '../member/hooks.js';
import { failed, waiting, type ObjectResult } from '../plan/operation.js';
import { hasSucceeded } from '../health/completion.js';
import { explainUnready } from '../health/explain.js';
import { readHealth, statusChecker } from '../health/read.js';
import { memberState } from '../health/member-state.js';

/** A member that is in place, with the annotations that say when it is ready. */
export interface InPlace {
  objectResult: ObjectResult;
  annotations: Record<string, string> | undefined;
}

/**
 * Reads the members' health, and gives a new result for those that are not ready, or of which there is more to note.
 * Finding out why costs requests, so unless `explainsWaiting` is set, that is done only after a failure.
 */
export async function assess(
  api: Api,
  members: readonly InPlace[],
  explainsWaiting: boolean,
): Promise<ObjectResult[]> {
  const hasStatus = await statusChecker(api);
  const checked = members.filter(
    ({ objectResult: { ref, entry }, annotations }) => !entry?.completed && hasStatus(ref, annotations),
  );
  const reads = await readHealth(
    api,
    checked.map(({ objectResult }) => objectResult.ref),
  );
  const unready = [...reads.values()].flatMap((read) =>
    read.state === 'live' && read.object.health.is !== 'ready'
      ? [{ ref: read.ref, object: read.object.object, ...read.object.health }]
      : [],
  );
  const explains = explainsWaiting || unready.some(({ is }) => is === 'failed');
  const whys = await explainUnready(api, explains ? unready : []);

  return checked.flatMap(({ objectResult }): ObjectResult | ObjectResult[] => {
    const { ref, entry } = objectResult;
    const read = reads.get(keyOf(ref));
    const waitingFor = (
      message: string,
      version?: { uid?: string; digest?: string },
      at: Ref = ref,
    ): ObjectResult =>
      waiting(ref, entry, { reason: 'not-ready', message }, { ref: at, until: 'ready', ...version });
    const health = memberState({ uid: entry?.uid, once: entry?.once }, read);
    if (health.is === 'unreadable') return waitingFor(health.why);
    // The next pass creates it again, finds that it was a Job that completed, or asks whose the new object is.
    if (read?.state !== 'live' || health.is === 'replaced')
      return health.is === 'ready'
        ? []
        : waitingFor('it was deleted before it was seen ready', { uid: entry?.uid });
    const { object } = read.object;
    const { uid, annotations } = object.metadata;
    if (entry && entry.uid === uid && isJob(ref) && hasSucceeded(ref, object))
      return {
        ...objectResult,
        entry: { ...entry, completed: true, watchFrom: undefined, rollingOut: undefined },
      };
    if (health.is === 'ready')
      return (health.assumed ?? entry?.rollingOut)
        ? { ...objectResult, assumed: health.assumed, entry: entry && { ...entry, rollingOut: undefined } }
        : [];
    const message = whys.get(keyOf(ref)) ?? health.why;
    if (health.is === 'failed') return failed(ref, entry, { reason: 'not-ready', message });
    return waitingFor(message, { uid, digest: annotations?.[DIGEST_MARK] }, read.ref);
  });
}
