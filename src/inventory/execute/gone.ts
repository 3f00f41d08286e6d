import { poll } from '../../kube/retry.js';
import { readMany } from '../../kube/read-many.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { liveOf } from '../observe/live.js';
import type { Present } from '../observe/observed.js';
import { stillTerminating } from '../health/waiting.js';
import { objectId } from '../result.js';
import type { Run } from '../run/run.js';

/**
 * Waits until objects are really gone, and returns those that are not, as last seen. That happens when
 * the run is stopped, or at once in an operator, which never waits.
 */
export async function awaitGone<T extends Present>(
  run: Run,
  objects: readonly T[],
  onGone: (object: T) => void = () => undefined,
): Promise<T[]> {
  let left = [...objects];
  const said = new Map<string, string>();
  const started = performance.now();
  const look = async (): Promise<boolean> => {
    const reads = await readMany(
      run.api,
      left.map(({ ref }) => ref),
      'metadata',
      liveOf,
    );
    left = left.flatMap((object) => {
      const read = reads.get(keyOf(object.ref));
      if (!read || read.state === 'unknown') return [object];
      if (read.state === 'live' && read.object.uid === object.live.uid)
        return [{ ...object, live: read.object }];
      onGone(object);
      return [];
    });
    // Most finalizers are done in a moment, and not worth a line.
    for (const { ref, live } of performance.now() - started > 300 ? left : []) {
      const message = `${describe(ref)} is ${stillTerminating(ref, live).message}`;
      if (said.get(keyOf(ref)) !== message)
        run.emit({ type: 'waiting', message, object: objectId(ref, live.uid) });
      said.set(keyOf(ref), message);
    }
    return left.length === 0 || !run.waits;
  };
  await poll(run.signal, look).catch((error: unknown) => {
    if (!run.signal.aborted) throw error;
  });
  return left;
}
