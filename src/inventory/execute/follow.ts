import { followObjects } from '../../kube/follow-objects.js';
import { readMany, type Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { poll, sleep } from '../../kube/retry.js';
import { withDeadline } from '../../kube/signals.js';
import { DIGEST_MARK } from '../../manifest/annotations.js';
import { describe, keyOf } from '../../manifest/identity.js';
import type { Awaited, Settled } from '../plan/operation.js';
import { objectId } from '../result.js';
import type { Run } from '../run/run.js';
import { completionOf } from '../health/completion.js';
import { explainUnready } from '../health/explain.js';
import { readHealth } from '../health/read.js';
import { healthOf, type Health } from '../health/rules.js';
import { isClaim } from '../health/surroundings.js';

/** How many of the objects that a run waits for are followed down to their pods for the progress line. */
const EXPLAINED = 3;

const healthFor = ({ ref, until }: Awaited, object: Stored): Health =>
  until === 'complete' ? completionOf(ref, object) : healthOf(ref, object);

/**
 * Resolves when another look is due: all that is awaited is ready, or one has failed, gone or been replaced.
 * If something waits for only some of them, any that turns ready is enough.
 */
export async function follow(run: Run, waiting: readonly Settled[]): Promise<void> {
  const left = new Map(waiting.flatMap(({ ref, awaited }) => (awaited ? [[keyOf(ref), awaited]] : [])));
  const anyIsEnough = waiting.some(({ change, awaited }) => change.dependsOn && !awaited);
  const said = new Map<string, string>();
  const say = ({ ref, uid }: Awaited, why: string, topic: string = ''): void => {
    if (said.get(topic + keyOf(ref)) !== why)
      run.emit({ type: 'waiting', message: `${describe(ref)}: ${why}`, object: objectId(ref, uid) });
    said.set(topic + keyOf(ref), why);
  };
  for (const { awaited, change } of waiting) if (awaited) say(awaited, change.message ?? '');

  await withDeadline({ timeoutMs: Infinity, parent: run.signal }, async (signal, end) => {
    const api = { ...run.api, client: run.api.client.with({ signal }) };
    const done = Symbol('done');
    const arrived = (key: string): void => {
      left.delete(key);
      if (anyIsEnough || left.size === 0) end(done);
    };
    const see = (key: string, object: Stored | undefined): void => {
      const awaited = left.get(key);
      if (!awaited) return;
      const { uid, annotations } = object?.metadata ?? {};
      const same =
        (awaited.uid ?? uid) === uid &&
        (awaited.digest === undefined || awaited.digest === annotations?.[DIGEST_MARK]);
      const health = object && same ? healthFor(awaited, object) : undefined;
      if (health?.is === 'waiting') say(awaited, health.why);
      else if (health?.is === 'ready') arrived(key);
      else end(done);
    };
    const unserved = (): Awaited[] => [...left.values()].filter(({ until }) => until === 'served');
    const stored = (): Awaited[] => [...left.values()].filter(({ until }) => until !== 'served');
    const discover = async (): Promise<boolean> => {
      const catalog = unserved().length > 0 ? await api.discovery.refresh(api.client) : undefined;
      for (const { ref } of unserved())
        if (catalog?.find(ref.group, ref.kind, ref.version)) arrived(keyOf(ref));
      return unserved().length === 0;
    };
    // A pod's trouble does not change its owner, so no watch tells of it.
    const explain = async (): Promise<void> => {
      for (let ms = 1000; ; ms = Math.min(3 * ms, 60_000)) {
        await sleep(ms, signal);
        // Whether a claim waits for its first pod shows only in other objects.
        const claims = stored().flatMap(({ ref }) => (isClaim(ref) ? ref : []));
        for (const [key, read] of await readHealth(api, claims))
          if (read.state === 'live' && read.object.health.is === 'ready') arrived(key);
        for (const [key, why] of await explainAwaited(api, stored().slice(0, EXPLAINED))) {
          const awaited = left.get(key);
          if (awaited && why !== said.get(key)) say(awaited, why, 'pods ');
        }
      }
    };
    await Promise.all([
      followObjects(
        api,
        stored().map(({ ref }) => ref),
        see,
      ),
      poll(signal, discover),
      explain(),
    ]).catch((error: unknown) => {
      end(error);
      if (signal.reason !== done) throw error;
    });
  });
}

/** By identity: why each is not ready now, down to its pods. It leaves out what it cannot read. */
export async function explainAwaited(api: Api, awaited: readonly Awaited[]): Promise<Map<string, string>> {
  const objects = awaited.filter(({ until }) => until !== 'served');
  try {
    const reads = await readMany(
      api,
      objects.map(({ ref }) => ref),
      'whole',
      (object) => object,
    );
    const unready = objects.flatMap((one) => {
      const read = reads.get(keyOf(one.ref));
      if (read?.state !== 'live') return [];
      const health = healthFor(one, read.object);
      return health.is === 'ready' ? [] : [{ ref: one.ref, object: read.object, why: health.why }];
    });
    return await explainUnready(api, unready);
  } catch {
    return new Map();
  }
}
