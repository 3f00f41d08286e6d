import type { Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { sleep } from '../../kube/retry.js';
import { watch } from '../../kube/watch.js';
import { messageOf } from '../../manifest/errors.js';
import { splitApiVersion } from '../../manifest/identity.js';
import type { Reconciler } from '../reconcile/api/outcome.js';
import { identifyOwner, type OwnerId } from '../reconcile/owner/id.js';
import type { ControllerOptions, Emit } from './options.js';
import { LedgerSweeper } from './orphans.js';
import { Scheduler } from './scheduler.js';
import { StreamHealth } from './stream-health.js';

const SWEEP_EVERY_MS = 60_000;
/** After an owner has gone. Many that go together cause one sweep. */
const SWEEP_SOON_MS = 1000;

/** Watches the owners and steps them until the client's signal aborts, and leaves nothing running. */
export async function followOwners(api: Api, options: ControllerOptions, emit: Emit): Promise<void> {
  const { signal } = api.client.scope;
  const kind = { ...splitApiVersion(options.apiVersion), kind: options.kind };
  const warn = (message: string): void => emit({ type: 'warning', message });
  const owners = new Map<string, { id: OwnerId; selected: boolean }>();
  let { ledgerNamespace } = options.reconcile as Reconciler;
  let sweepAt = Infinity;

  const stream = new StreamHealth();
  const onEvent: Emit = (event) => {
    if (event.type === 'step') ledgerNamespace ??= event.outcome.inventory?.namespace;
    emit(event);
  };
  const scheduler = new Scheduler(api, options, onEvent, () => stream.isCurrent);
  const add = (owner: Stored, cause: 'timer' | 'owner', selected: boolean): void => {
    owners.set(owner.metadata.uid, { id: identifyOwner(owner), selected });
    scheduler.queue.set(owner, cause);
  };
  const remove = (uid: string): void => {
    const owner = owners.get(uid)?.id;
    if (!owner) return;
    owners.delete(uid);
    void scheduler.remove(uid).then(() => owners.has(uid) || emit({ type: 'gone', owner }));
    sweepAt = Math.min(sweepAt, performance.now() + SWEEP_SOON_MS);
  };
  /** Replaces the owners that match the selector, or those that do not. */
  const replace = (found: Stored[], selected: boolean): void => {
    const uids = new Set(found.map(({ metadata }) => metadata.uid));
    for (const [uid, known] of owners) if (known.selected === selected && !uids.has(uid)) remove(uid);
    for (const owner of found) add(owner, 'timer', selected);
  };

  const sweeper = new LedgerSweeper(api, kind);
  const sweep = async (): Promise<void> => {
    if (ledgerNamespace === undefined || performance.now() < sweepAt) return;
    sweepAt = performance.now() + SWEEP_EVERY_MS;
    const selected = [...owners].flatMap(([uid, known]) => (known.selected ? [uid] : []));
    const { orphans, unselectedOwners } = await sweeper.sweep(ledgerNamespace, selected);
    const stillUnselected = unselectedOwners.filter(({ metadata }) => !owners.get(metadata.uid)?.selected);
    replace(stillUnselected, false);
    emit({ type: 'orphans', orphans });
  };

  const watching = watch(api, {
    ...kind,
    namespace: options.namespace ?? '',
    depth: 'whole',
    listsAll: true,
    labelSelector: options.selector,
    onSync: (listed) => {
      if (sweepAt === Infinity) emit({ type: 'leading' });
      sweepAt = 0;
      replace(listed, true);
      // A step may have read a version that came and went while the watch was away.
      for (const { metadata } of listed) scheduler.queue.wake(metadata.uid, 'recheck');
    },
    onChange: (owner, gone) => (gone ? remove(owner.metadata.uid) : add(owner, 'owner', true)),
    onError: (error) => warn(`cannot watch ${options.kind}: ${messageOf(error)}`),
    onStream: stream.onStream,
  });
  while (!signal.aborted) {
    await sleep(SWEEP_SOON_MS, signal)
      .then(sweep)
      .catch((error: unknown) => signal.aborted || warn(`cannot look for orphans: ${messageOf(error)}`));
  }
  await watching;
  await scheduler.stop();
}
