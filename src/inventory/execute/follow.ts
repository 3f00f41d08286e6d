import { followObjects } from '../../kube/follow-objects.js';
import { readMany, type Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { poll, sleep } from '../../kube/retry.js';
import { withDeadline } from '../../kube/signals.js';
import { DIGEST_MARK } from '../../manifest/annotations.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { finishesWrite, type Awaited, type ObjectResult } from '../plan/operation.js';
import { objectId } from '../result.js';
import type { Run } from '../run/run.js';
import { completionOf } from '../health/completion.js';
import { explainUnready } from '../health/explain.js';
import { readHealth, watchedHealth } from '../health/read.js';
import type { Health } from '../health/rules.js';
import { isClaim } from '../health/related.js';
import { backoffMs, type Backoff } from '../../kube/backoff.js';
import { ledgerRef } from '../../ledger/store.js';
import { refsOf } from '../plan/schedule.js';

/** How many of the objects that a run waits for are followed down to their pods for the progress line. */
const EXPLAINED = 3;

/** Most finalizers are done in a moment, and not worth a line. */
const QUIET_MS = 300;
const EXPLAIN: Backoff = { firstMs: 1000, longestMs: 60_000, factor: 3 };
const READ_LEDGER: Backoff = { firstMs: 1000, longestMs: 5000 };

const healthFor = (api: Api, { ref, until }: Awaited, object: Stored): Health =>
  until === 'complete' ? completionOf(api, ref, object) : watchedHealth(api, ref, object);

/** Whether it shows in the object itself. */
const isWatched = ({ until }: Awaited): boolean => until !== 'served' && until !== 'retry';

export interface FollowOptions {
  /** The wait ends when the ledger has another resourceVersion, since another run may have superseded this one. */
  ledgerVersion?: string;
  /** How long an `until: 'retry'` is waited for. */
  retryMs?: number;
}

/**
 * The one way to wait. It resolves when another look is due: all that is awaited in the same way has arrived, or
 * one has failed, gone or been replaced. If something waits for only some of them, any that arrives is enough.
 */
export async function follow(
  run: Run,
  waiting: readonly ObjectResult[],
  { ledgerVersion, retryMs = 0 }: FollowOptions = {},
): Promise<void> {
  const left = new Map(waiting.flatMap(({ ref, awaited }) => (awaited ? [[keyOf(ref), awaited]] : [])));
  const anyIsEnough = waiting.some(({ change, awaited }) => change.dependsOn && !awaited);
  const said = new Map<string, string>();
  const say = ({ ref, uid, until }: Awaited, why: string, topic: string = ''): void => {
    const message = `${describe(ref)}${until === 'gone' ? ' is' : ':'} ${why}`;
    if (said.get(topic + keyOf(ref)) !== why)
      run.emit({ type: 'waiting', message, object: objectId(ref, uid) });
    said.set(topic + keyOf(ref), why);
  };
  const sayAll = (some: readonly ObjectResult[]): void => {
    for (const { ref, awaited, change } of some)
      if (awaited && left.has(keyOf(ref))) say(awaited, change.message ?? '');
  };
  sayAll(waiting.filter((one) => !finishesWrite(one)));
  if ([...left.values()].some(({ until }) => until === 'retry')) {
    if (retryMs > QUIET_MS) sayAll(waiting.filter(finishesWrite));
    return sleep(retryMs, run.signal);
  }

  await withDeadline({ timeoutMs: Infinity, parent: run.signal }, async (signal, end) => {
    const api = { ...run.api, client: run.api.client.with({ signal }) };
    const done = Symbol('done');
    const deletions = new Set([...left].flatMap(([key, { until }]) => (until === 'gone' ? key : [])));
    const arrived = (key: string): void => {
      left.delete(key);
      const isLast = deletions.delete(key) ? deletions.size === 0 : left.size === deletions.size;
      if (anyIsEnough || isLast) end(done);
    };
    const see = (key: string, object: Stored | undefined): void => {
      const awaited = left.get(key);
      if (!awaited) return;
      const { uid, annotations } = object?.metadata ?? {};
      if (awaited.until === 'gone') {
        if (uid !== awaited.uid) arrived(key);
        return;
      }
      if (awaited.until === 'exists') {
        if (object && !object.metadata.deletionTimestamp) arrived(key);
        return;
      }
      const same =
        (awaited.uid ?? uid) === uid &&
        (awaited.digest === undefined || awaited.digest === annotations?.[DIGEST_MARK]);
      const health = object && same ? healthFor(api, awaited, object) : undefined;
      if (health?.is === 'waiting') say(awaited, health.why);
      else if (health?.is === 'ready') arrived(key);
      else end(done);
    };
    const unserved = (): Awaited[] => [...left.values()].filter(({ until }) => until === 'served');
    const watched = (): Awaited[] => [...left.values()].filter(isWatched);
    const discover = async (): Promise<boolean> => {
      const catalog = unserved().length > 0 ? await api.discovery.refresh(api.client) : undefined;
      for (const { ref } of unserved())
        if (catalog?.find(ref.group, ref.kind, ref.version)) arrived(keyOf(ref));
      return unserved().length === 0;
    };
    // A pod's trouble does not change its owner, so no watch tells of it.
    const explain = async (): Promise<void> => {
      for (let times = 0; ; times++) {
        await sleep(backoffMs(EXPLAIN, times), signal);
        const unready = watched().filter(({ until }) => until !== 'gone' && until !== 'exists');
        // Whether a claim waits for its first pod shows only in other objects.
        for (const [key, read] of await readHealth(api, refsOf(unready).filter(isClaim)))
          if (read.state === 'live' && read.object.health.is === 'ready') arrived(key);
        for (const [key, why] of await explainAwaited(api, unready.slice(0, EXPLAINED))) {
          const awaited = left.get(key);
          if (awaited && why !== said.get(key)) say(awaited, why, 'pods ');
        }
      }
    };
    const readLedger = async (): Promise<void> => {
      const { reader } = run.ledgers.with({ signal });
      for (let times = 0; ledgerVersion !== undefined; times++) {
        await sleep(backoffMs(READ_LEDGER, times), signal);
        // The next pass reports a ledger that cannot be read.
        const ledger = await reader.get(ledgerRef(run.id), 'metadata').catch(() => 'unread' as const);
        if (ledger !== 'unread' && ledger?.metadata.resourceVersion !== ledgerVersion) end(done);
      }
    };
    await Promise.all([
      followObjects(api, refsOf(watched()), see),
      poll(signal, discover),
      explain(),
      readLedger(),
      sleep(QUIET_MS, signal).then(() => sayAll(waiting.filter(finishesWrite))),
    ]).catch((error: unknown) => {
      end(error);
      if (signal.reason !== done) throw error;
    });
  });
}

/** By identity: why each is not ready now, down to its pods. It leaves out what it cannot read. */
export async function explainAwaited(api: Api, awaited: readonly Awaited[]): Promise<Map<string, string>> {
  const objects = awaited.filter((one) => isWatched(one) && one.until !== 'gone' && one.until !== 'exists');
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
      const health = healthFor(api, one, read.object);
      return health.is === 'ready' ? [] : [{ ref: one.ref, object: read.object, why: health.why }];
    });
    return await explainUnready(api, unready);
  } catch {
    return new Map();
  }
}
