import { isRefusal } from '../../kube/errors.js';
import type { Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { watchEvents } from '../../kube/watch-events.js';
import type { Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { completionOf } from '../health/completion.js';
import { explainUnready } from '../health/explain.js';
import { readHealth } from '../health/read.js';
import type { Health } from '../health/rules.js';
import { isRunnable } from '../member/hooks.js';
import { liveIn, type Observed } from './observed.js';

/** Reads how the hooks started for `runFor` stand, and how the Jobs ended that are gone or going. */
export async function observeCompletions(
  api: Api,
  observed: Observed,
  entries: readonly Entry[],
  runFor: string | undefined,
): Promise<Observed> {
  const open = entries.filter((entry) => {
    if (!(entry.awaited ?? isRunnable(entry)) || entry.completed) return false;
    if (entry.hook !== undefined) return runFor !== undefined && entry.runFor === runFor;
    return entry.uid !== undefined && liveIn(observed, entry)?.terminating !== false;
  });
  return open.length === 0 ? observed : { ...observed, completions: await readCompletions(api, open) };
}

/** By identity. A Job that is gone, and whose end cannot be learnt, is left out. */
export async function readCompletions(api: Api, entries: readonly Entry[]): Promise<Map<string, Health>> {
  const reads = await readHealth(api, entries);
  const completions = new Map<string, Health>();
  await api.client.each(entries, async (ref) => {
    const key = keyOf(ref);
    const read = reads.get(key);
    const object = read?.state === 'live' ? read.object.object : await lastStateOf(api, ref);
    if (!object || (ref.phase === undefined && object.metadata.uid !== ref.uid)) return;
    const health = completionOf(api, ref, object);
    if (health.is === 'ready') completions.set(key, health);
    else
      completions.set(key, {
        ...health,
        why: (await explainUnready(api, [{ ref, object, why: health.why }])).get(key) ?? health.why,
      });
  });
  return completions;
}

/**
 * A TTL may remove a Job a moment after it ends. The server remembers recent changes, so a watch from the
 * Job's own last write replays its deletion, which carries its final status.
 */
async function lastStateOf({ client }: Api, entry: Entry): Promise<Stored | undefined> {
  const { namespace, name, uid, watchFrom } = entry;
  if (watchFrom === undefined) return undefined;
  const query = {
    endpoint: entry,
    namespace,
    depth: 'whole',
    fieldSelector: `metadata.name=${name}`,
  } as const;
  try {
    for await (const { type, object } of watchEvents(client, query, watchFrom, 1)) {
      if (type === 'DELETED' && object.metadata.uid === uid) return object;
    }
  } catch (error) {
    // It is too long ago, or the caller may not watch.
    if (!isRefusal(error)) throw error;
  }
  return undefined;
}
