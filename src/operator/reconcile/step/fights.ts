import type { Change } from '../../../inventory/result.js';
import { backoffMs } from '../../../kube/backoff.js';
import type { Metadata } from '../../../kube/resource.js';
import { FIELD_MANAGER } from '../../../kube/write.js';
import { IGNORE_FIELDS } from '../../../manifest/annotations.js';
import { describe, keyOf, splitApiVersion, type Identity } from '../../../manifest/identity.js';
import { listSome } from '../../../messages/list.js';

/** Repairs in a row of one member after which `Ready` tells of a fight, and after which the repairs slow down. */
const TELL_AFTER = 5;
const SLOW_AFTER = 8;
/** From this repair on, the pause starts at a millisecond for each member. */
const SLOW_BY_SIZE_AFTER = 3;
const LONGEST_PAUSE_MS = 30_000;
/** A member that stays intact for this long after its pause is at peace. */
const PEACE_MS = 10_000;

interface Fight {
  member: Identity;
  repairs: number;
  manager: string | undefined;
  pausedUntil: number;
  told: boolean;
}

export const identityOfChange = ({ apiVersion, kind, namespace = '', name }: Change): Identity => ({
  group: splitApiVersion(apiVersion).group,
  kind,
  namespace,
  name,
});

/** The members of one owner whose repairs another controller keeps undoing. */
export class Fights {
  private readonly fights = new Map<string, Fight>();

  /** `drifted` gives a member as it was before its repair. */
  observe(changes: readonly Change[], drifted: (member: Identity) => Metadata | undefined): void {
    const now = performance.now();
    for (const [key, fight] of this.fights) if (now >= fight.pausedUntil + PEACE_MS) this.fights.delete(key);
    for (const change of changes.filter(repairedDrift)) {
      const member = identityOfChange(change);
      const before = this.fights.get(keyOf(member));
      const repairs = (before?.repairs ?? 0) + 1;
      const pauseMs = pauseAfterRepairs(repairs, changes.length);
      const manager = lastOtherManager(drifted(member)) ?? before?.manager;
      // A pause that a person could notice needs its explanation.
      const told = repairs >= TELL_AFTER || pauseMs >= 1000;
      this.fights.set(keyOf(member), { member, repairs, manager, pausedUntil: now + pauseMs, told });
    }
  }

  pausedUntil(member: Identity): number | undefined {
    return this.fights.get(keyOf(member))?.pausedUntil;
  }

  /** What to tell, and in how long it may be over. Undefined if there is no fight. */
  get news(): { message: string; overInMs: number } | undefined {
    const told = [...this.fights.values()].filter((fight) => fight.told);
    if (told.length === 0) return undefined;
    const sentences = told.map(
      ({ member, manager }) =>
        `${manager ? `the field manager ${JSON.stringify(manager)}` : 'another controller'} keeps changing ${describe(member)}`,
    );
    const overAt = told.reduce((first, { pausedUntil }) => Math.min(first, pausedUntil), Infinity) + PEACE_MS;
    return {
      message: `${listSome(sentences, 3, '; ')}: stop it, or leave it those fields with ${IGNORE_FIELDS}`,
      overInMs: Math.max(Math.ceil(overAt - performance.now()), 1),
    };
  }
}

/** Each repair plans the whole inventory and rewrites its ledger, so a large one slows down sooner. */
function pauseAfterRepairs(repairs: number, members: number): number {
  const growing = (firstMs: number, from: number): number =>
    repairs < from ? 0 : backoffMs({ firstMs, longestMs: LONGEST_PAUSE_MS, factor: 1.5 }, repairs - from);
  return Math.max(growing(1000, SLOW_AFTER), growing(members, SLOW_BY_SIZE_AFTER));
}

export const repairedDrift = ({ action, reason }: Change): boolean =>
  (action === 'updated' || action === 'created') && (reason === 'drifted' || reason === 'missing');

/** Whoever deletes an object or removes a field leaves no name. */
function lastOtherManager(metadata: Metadata | undefined): string | undefined {
  const others = (metadata?.managedFields ?? []).filter(
    ({ manager, subresource }) => manager !== FIELD_MANAGER && subresource !== 'status',
  );
  return others.toSorted((a, b) => (a.time ?? '').localeCompare(b.time ?? '')).at(-1)?.manager;
}
