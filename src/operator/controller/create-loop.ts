import { once } from 'node:events';
import type { Cluster } from '../../cluster/cluster.js';
import { connectionOf } from '../../cluster/connection.js';
import type { Stored } from '../../kube/resource.js';
import type { Owner } from '../reconcile/api/options.js';
import { identifyOwner } from '../reconcile/owner/id.js';
import { checkLoopOptions, emitterOf, type Loop, type LoopOptions } from './options.js';
import { Scheduler } from './scheduler.js';

/** The loop of `runController` for a framework that watches the owners itself. */
export function createLoop<O = Owner>(cluster: Cluster, options: LoopOptions<O>): Loop {
  const untyped = options as LoopOptions;
  checkLoopOptions(untyped);
  const { signal = new AbortController().signal } = options;
  const scheduler = new Scheduler(connectionOf(cluster), untyped, emitterOf(options));
  const aborted = signal.aborted ? Promise.resolve() : once(signal, 'abort');
  return {
    enqueue(given) {
      const { uid } = identifyOwner(given);
      if (signal.aborted) return;
      const owner = structuredClone(given) as Stored;
      const known = scheduler.queue.ownerOf(uid);
      if (scheduler.queue.set(owner, 'owner')) return;
      if (known?.metadata.resourceVersion !== owner.metadata.resourceVersion) scheduler.hurry(uid);
      else scheduler.queue.wake(uid, 'owner');
    },
    stopped: aborted.then(() => scheduler.stop()),
  };
}
