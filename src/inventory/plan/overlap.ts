import type { Entries } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { keyOf, splitApiVersion, type Identity } from '../../manifest/identity.js';
import type { Change } from '../result.js';

/** A ledger as one pass left it. `uid` is the ConfigMap's, and absent if there was none. */
export type LeftLedger = Ledger & { uid: string | undefined };

/**
 * The one rule for whether a run may make another pass: the ledger must be the same one, and still be about the
 * same rollout or deletion. Gives what has superseded the run, if anything has.
 */
export function supersededBy(left: LeftLedger, now: LeftLedger | undefined): string | undefined {
  if (!now) return 'another run, which has deleted, released or renamed the inventory';
  const { deletion, takeover, rollout = left.rollout } = now;
  if (now.uid !== left.uid) return `${nameRun(now)}, which has made a new inventory of this name`;
  if (takeover?.id !== left.takeover?.id && takeover?.renamedTo) return `its rename to ${takeover.renamedTo}`;
  if (deletion?.id !== left.deletion?.id) return nameRun(now, deletion ? 'delete' : 'apply');
  if (rollout?.id !== left.rollout?.id && !deletion) return nameRun(now, 'apply');
  if (takeover?.id === left.takeover?.id) return undefined;
  return `${nameRun(now, 'apply')}, whose Secrets or ConfigMaps may have other values`;
}

function nameRun({ lock, history = [] }: Ledger, verb?: string): string {
  // A run that was killed has left only its lock.
  if (lock) return `a later ${verb ?? 'run'} by ${lock.holder} at ${lock.since}`;
  const run = history.find((one) => one.verb === (verb ?? one.verb));
  if (!run) return `a later ${verb ?? 'run'}`;
  const [by, of] = [run.user ? ` by ${run.user}` : '', run.revision ? ` of ${run.revision}` : ''];
  return `a later ${run.verb}${of}${by} at ${run.at}`;
}

/** What a later pass knows from the earlier ones. Each is a set of identities. */
export interface Earlier {
  /** What the first pass planned to delete. */
  announced: ReadonlySet<string>;
  /** What other runs have put into the ledger since, as by an adoption. It is not this run's to delete. */
  added: ReadonlySet<string>;
  /** What other runs have taken out since, as by a release. It is not this run's to take back. */
  removed: ReadonlySet<string>;
  /** No other run has written the ledger since the last pass. */
  isAlone?: boolean;
}

export const wasPlanned = (earlier: Earlier | undefined, object: Identity): boolean =>
  !earlier || (earlier.announced.has(keyOf(object)) && !earlier.added.has(keyOf(object)));

export function afterFirstPass(plan: readonly Change[]): Earlier {
  const keys = plan
    .filter(({ action }) => action === 'deleted')
    .map(({ apiVersion, kind, namespace = '', name }) =>
      keyOf({ group: splitApiVersion(apiVersion).group, kind, namespace, name }),
    );
  return { announced: new Set(keys), added: new Set(), removed: new Set() };
}

/** Adds what has happened to the entries while the run was waiting. Hooks are the business of their rollout. */
export function afterWaiting(earlier: Earlier, left: Entries, now: Entries): Earlier {
  const [added, removed] = [new Set(earlier.added), new Set(earlier.removed)];
  for (const [key, { hook, uid, phase }] of now) {
    const before = left.get(key);
    const isOther = !before || (before.uid !== uid && before.uid !== undefined && phase !== 'deleting');
    if (isOther && !hook) added.add(key);
    removed.delete(key);
  }
  for (const [key, { hook }] of left) if (!hook && !now.has(key)) removed.add(key);
  return { ...earlier, added, removed };
}
