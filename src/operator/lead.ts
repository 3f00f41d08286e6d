import type { Stored } from '../kube/resource.js';
import { sleep } from '../kube/retry.js';
import type { Api } from '../kube/read-many.js';
import { watch } from '../kube/watch.js';
import type { LedgerOwner as OwnerId } from '../ledger/format.js';
import { messageOf } from '../manifest/errors.js';
import { splitApiVersion } from '../manifest/identity.js';
import type { ControllerOptions, Emit } from './controller.js';
import { runStep } from './deadline.js';
import { Sweeper } from './orphans.js';
import type { Reconciler } from './outcome.js';
import { Queue } from './queue.js';
import { identify } from './subject.js';
import { backoffMs } from './verdict.js';
import { Watches } from './watches.js';

const SWEEP_EVERY_MS = 60_000;
/** After an owner has gone. Many that go together cause one sweep. */
const SWEEP_SOON_MS = 1000;

/** One term as the leader: it watches and steps until the client's signal aborts, and leaves nothing running. */
export async function lead(api: Api, options: ControllerOptions, emit: Emit): Promise<void> {
  const { signal } = api.client.scope;
  const { namespace = '', concurrency = 8 } = options;
  const kind = { ...splitApiVersion(options.apiVersion), kind: options.kind };
  const warn = (message: string): void => emit({ type: 'warning', message });
  const owners = new Map<string, { id: OwnerId; rejections: number; stray: boolean }>();
  let { ledgerNamespace } = options.reconcile as Reconciler;
  let sweepAt = Infinity;

  const watches = new Watches(api, namespace, { wake: (uid, cause) => queue.wake(uid, cause), warn });
  const queue = new Queue(concurrency, async (owner, stop, loop) => {
    const startedAt = performance.now();
    const { outcome, rejected } = await runStep(options, owner, stop, loop);
    emit({ type: 'step', owner: identify(owner), outcome, durationMs: performance.now() - startedAt });
    ledgerNamespace ??= outcome.inventory?.namespace;
    const known = owners.get(owner.metadata.uid);
    if (!known) return undefined;
    known.rejections = rejected ? known.rejections + 1 : 0;
    if (rejected) return backoffMs(known.rejections);
    watches.set(known.id.uid, outcome.interests ?? []);
    return outcome.requeueAfterMs;
  });
  const add = (owner: Stored, cause: 'timer' | 'owner', stray = false): void => {
    owners.set(owner.metadata.uid, {
      rejections: 0,
      ...owners.get(owner.metadata.uid),
      id: identify(owner),
      stray,
    });
    queue.set(owner, cause);
  };
  const remove = (uid: string): void => {
    const owner = owners.get(uid)?.id;
    if (!owner) return;
    owners.delete(uid);
    watches.set(uid, []);
    void queue.remove(uid).then(() => owners.has(uid) || emit({ type: 'gone', owner }));
    sweepAt = Math.min(sweepAt, performance.now() + SWEEP_SOON_MS);
  };
  const keepOnly = (kept: Stored[], stray: boolean): void => {
    const uids = new Set(kept.map(({ metadata }) => metadata.uid));
    for (const [uid, known] of owners) if (known.stray === stray && !uids.has(uid)) remove(uid);
    for (const owner of kept) add(owner, 'timer', stray);
  };

  const sweeper = new Sweeper(api, kind);
  const sweep = async (): Promise<void> => {
    if (ledgerNamespace === undefined || performance.now() < sweepAt) return;
    sweepAt = performance.now() + SWEEP_EVERY_MS;
    const selected = [...owners].flatMap(([uid, { stray }]) => (stray ? [] : [uid]));
    const { orphans, strays } = await sweeper.sweep(ledgerNamespace, selected);
    keepOnly(
      strays.filter(({ metadata }) => owners.get(metadata.uid)?.stray !== false),
      true,
    );
    emit({ type: 'orphans', orphans });
  };

  const watching = watch(api, {
    ...kind,
    namespace,
    depth: 'whole',
    labelSelector: options.selector,
    onSync: (listed) => {
      if (sweepAt === Infinity) emit({ type: 'leading' });
      sweepAt = 0;
      keepOnly(listed, false);
      // A step may have read a version that came and went while the watch was away.
      for (const { metadata } of listed) queue.wake(metadata.uid, 'recheck');
    },
    onChange: (owner, gone) => (gone ? remove(owner.metadata.uid) : add(owner, 'owner')),
    onError: (error) => warn(`cannot watch ${options.kind}: ${messageOf(error)}`),
  });
  while (!signal.aborted) {
    await sleep(SWEEP_SOON_MS, signal)
      .then(sweep)
      .catch((error: unknown) => signal.aborted || warn(`cannot look for orphans: ${messageOf(error)}`));
  }
  await watching;
  await queue.stop();
  watches.stop();
}
