import { refTo, type Ref } from '../../kube/resource.js';
import { poll } from '../../kube/retry.js';
import { readMany } from '../../kube/read-many.js';
import { describe, keyOf, splitApiVersion } from '../../manifest/identity.js';
import { failureOf } from '../run/failure.js';
import { healthOf, type Health } from '../health/rules.js';
import { objectId, type Change, type Result } from '../result.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import type { RunOptions } from '../options.js';
import { readLedger } from '../../ledger/store.js';
import { resultOf } from '../run/transaction.js';

export function waitForMembers(target: Target, options: RunOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    const entries = [...((await readLedger(run.ledgers, run.id))?.entries.values() ?? [])];
    return awaitReady(
      run,
      resultOf(
        run,
        entries.map((entry) => ({ action: 'unchanged', ...objectId(entry, entry.uid) })),
      ),
    );
  });
}

/** Waits until every applied object is ready. It holds no lock, so a fix can be applied meanwhile. */
export async function awaitReady(run: Run, { changes }: Result): Promise<Result> {
  const catalog = await run.api.discovery.catalog(run.api.client);
  const unready = new Map<Change, { ref: Ref; why?: string }>();
  for (const change of changes) {
    const { group, version } = splitApiVersion(change.apiVersion);
    const resource = catalog.find(group, change.kind, version);
    const dataOnly =
      ['', 'rbac.authorization.k8s.io'].includes(group) && !resource?.subresources.includes('status');
    if (resource && !dataOnly && ['created', 'updated', 'unchanged', 'adopted'].includes(change.action)) {
      unready.set(change, { ref: refTo(resource, change.namespace ?? '', change.name) });
    }
  }

  const look = async (): Promise<boolean> => {
    const refs = [...unready.values()].map(({ ref }) => ref);
    const reads = await readMany(run.api, refs, 'whole', (object, ref) => healthOf(ref, object));
    let hopeless = false;
    for (const [change, { ref, why }] of unready) {
      const read = reads.get(keyOf(ref));
      let now: Health =
        change.reason === 'once'
          ? { is: 'ready' }
          : { is: 'failed', why: 'it was deleted before it was seen ready' };
      if (read?.state === 'live') now = read.object;
      if (read?.state === 'unknown') now = { is: 'waiting', why: failureOf(read.error).message };
      if (now.is === 'ready') {
        unready.delete(change);
        continue;
      }
      unready.set(change, { ref, why: now.why });
      hopeless ||= now.is === 'failed';
      if (now.is === 'waiting' && now.why !== why) {
        const { action, reason, message, ...object } = change;
        run.emit({ type: 'waiting', message: `${describe(ref)}: ${now.why}`, object });
      }
    }
    return hopeless || unready.size === 0;
  };
  const error = await poll(run.signal, look).catch((cause: unknown) => failureOf(cause).message);

  const judged = changes.map((change): Change => {
    if (!unready.has(change)) return change;
    const message = `${change.action}, but not ready: ${unready.get(change)?.why ?? 'it was not checked'}`;
    return { ...change, action: 'failed', reason: 'not-ready', message };
  });
  return resultOf(run, judged, error ?? undefined);
}
