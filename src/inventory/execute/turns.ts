// Every write names the version that was read, so inventories that write one object at the same time conflict.
import { backoffMs, type Backoff } from '../../kube/backoff.js';
import type { Ref } from '../../kube/resource.js';
import { sleep } from '../../kube/retry.js';
import { untilAborted } from '../../kube/signals.js';
import { keyOf } from '../../manifest/identity.js';
import type { Run } from '../run/run.js';

const PAUSE: Backoff = { firstMs: 10, longestMs: 1000, jitter: 0.9 };

/** By server and identity: the end of the last write that this process has queued. */
const queues = new Map<string, Promise<unknown>>();

/** Within one process, such as an operator with many owners, the writers of an object go one after the other. */
export async function inTurn<T>({ api, signal }: Run, ref: Ref, write: () => Promise<T>): Promise<T> {
  const key = `${api.client.server} ${keyOf(ref)}`;
  const earlier = queues.get(key) ?? Promise.resolve();
  const turn = untilAborted(signal, () => earlier).then(write);
  const end: Promise<boolean> = Promise.allSettled([earlier, turn]).then(
    () => queues.get(key) === end && queues.delete(key),
  );
  queues.set(key, end);
  return turn;
}

/** Between processes, a random pause after repeated conflicts lets each get through. */
export async function pauseAfter({ signal }: Run, conflicts: number): Promise<void> {
  if (conflicts > 1) await sleep(backoffMs(PAUSE, conflicts - 2), signal);
}
