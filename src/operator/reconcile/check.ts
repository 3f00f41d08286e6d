import { readLedger, type Snapshot } from '../../ledger/store.js';
import type { Acted } from './act.js';
import type { Cache } from './api/loop-link.js';
import type { Settings } from './api/options.js';
import { showToAccount } from './cache/rights.js';
import { cacheFor, isAsRecorded, isAtRest } from './cache/trust.js';
import { applyPrepared, prepare } from './converge.js';
import type { ReconcileContext } from './step/context.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from './step/deadlines.js';
import { ledgerNoteOf } from './step/ledger-note.js';

/** Whether the owner alone leaves it open that there is nothing to do. */
export function mayBeAtRest(context: ReconcileContext): boolean {
  const { state, handle, intent } = context;
  const wasAtRest = state.isNew || (state.settled?.atRest === true && state.settled.spec === intent.spec);
  return wasAtRest && handle.alive && ledgerNoteOf(context) === 'created';
}

/**
 * Renders and applies as any step does, but reads from the cache where it can, and is refused every write.
 * Undefined unless that finds nothing to do. The step then starts again, and reads the cluster.
 */
export async function checkAgainstCache(
  context: ReconcileContext,
  settings: Settings,
): Promise<Acted | undefined> {
  const { api, id, loop, reads, signal } = context;
  const cache = cacheFor(context, settings);
  if (!cache || settings.suspend) return undefined;
  await cache.fillLedgers(id.namespace);
  reads.shortcuts = {
    get: (ref, depth, account) => cache.get(ref, depth, account),
    list: (query, account) => cache.list(query, account),
  };
  const snapshot = await readLedger(api.client, id, { salvage: true });
  if (!snapshot || (snapshot.lock ?? snapshot.damage ?? snapshot.rollout?.open)) return undefined;
  context.state.hasLedger = true;

  const preparation = await prepare(context, settings, snapshot);
  const { prepared } = preparation;
  // After its deadline the step can read nothing more, and must still say what took so long.
  if ('reason' in prepared && signal.aborted) return { result: prepared, ledger: { snapshot } };
  if ('reason' in prepared ? !prepared.paused : prepared.rendered.recorded) return undefined;
  if (!('reason' in prepared) || context.cache.lastRenders.has(context.handle.id.uid)) {
    const members = [...snapshot.entries.values()];
    await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.cluster, cache.fill(members));
    if (loop?.cause === 'watch' && showsDrift(cache, snapshot)) return undefined;
    await showToAccount(context, cache, settings.serviceAccountName, members);
  }

  const readOnly = { ...context, api: { ...api, client: api.client.with({ readOnly: true }) } };
  const result = await applyPrepared(readOnly, settings, preparation);
  return isAtRest(result) ? { result, ledger: { snapshot } } : undefined;
}

/** A plan would only find the same, and hold up the repair. */
const showsDrift = (cache: Cache, { entries }: Snapshot): boolean =>
  [...entries.values()].some((entry) => {
    const answer =
      entry.fingerprint && !entry.completed && !entry.hook && cache.get(entry, 'metadata', undefined);
    return answer && !isAsRecorded(entry, answer.object);
  });
