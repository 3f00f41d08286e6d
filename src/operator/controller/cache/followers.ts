import { startTimer } from '../../../kube/signals.js';
import type { ObjectInterest } from '../../reconcile/api/loop-link.js';
import { revisionOf, type Revision } from '../../reconcile/api/revision.js';
import type { WakeCause } from '../queue.js';
import { metadataOf, nameIn, type Known } from './store.js';

const isGone = ({ resourceVersion }: Revision): boolean => resourceVersion === '';

/** What a change from `before` to `after` means to an owner. Undefined if nothing. */
function causeFor(
  { role, applied }: ObjectInterest,
  before: Revision | undefined,
  after: Revision,
): WakeCause | undefined {
  // A ledger's deletion must not go unnoticed. Any other change to it waits for the next step.
  if (role === 'proof') return isGone(after) && !(before && isGone(before)) ? 'watch' : undefined;
  if (before?.ours !== after.ours) {
    if (after.ours !== applied?.ours) return 'watch';
    // The step's own write is no drift, so looking at it must not go ahead of other owners' work.
    return role === 'health' ? 'status' : 'recheck';
  }
  if (role === 'member' || before.resourceVersion === after.resourceVersion) return undefined;
  return role === 'health' ? 'status' : 'watch';
}

/** Undefined if only its version is known. */
const revisionIn = (known: Known | undefined): Revision | undefined =>
  known && (known.gone || known.metadata !== undefined) ? revisionOf(metadataOf(known)) : undefined;

/** The owners that follow objects of one kind. Any number may follow one object. */
export class Followers {
  /** By namespace and name, with the UID of the owner that has each interest. */
  readonly byObject = new Map<string, Map<ObjectInterest, string>>();
  private readonly paused = new Map<ObjectInterest, () => void>();

  constructor(private readonly onWake: (uid: string, cause: WakeCause) => void) {}

  add(interest: ObjectInterest, uid: string): void {
    const key = nameIn(interest);
    this.byObject.set(key, (this.byObject.get(key) ?? new Map<ObjectInterest, string>()).set(interest, uid));
  }

  delete(interest: ObjectInterest): void {
    const key = nameIn(interest);
    this.byObject.get(key)?.delete(interest);
    if (this.byObject.get(key)?.size === 0) this.byObject.delete(key);
    this.paused.get(interest)?.();
    this.paused.delete(interest);
  }

  /** Wakes those to whom a new version is news. `previous` stands in for what a step has not read. */
  tell(
    key: string,
    known: Known | undefined,
    previous: Known | undefined,
    hears: (interest: ObjectInterest, uid: string) => boolean,
  ): void {
    const interests = this.byObject.get(key);
    const latest = interests && revisionIn(known);
    if (!latest) return;
    for (const [interest, uid] of interests)
      if (hears(interest, uid))
        this.wake(interest, uid, causeFor(interest, interest.seen ?? revisionIn(previous), latest));
  }

  /** Wakes the owner if the object is not as its step saw it, or may not be. */
  compare(interest: ObjectInterest, uid: string, known: Known | undefined): void {
    const { seen, role } = interest;
    if (seen && known && seen.resourceVersion === (known.gone ? '' : known.resourceVersion)) return;
    const latest = seen && revisionIn(known);
    if (latest) this.wake(interest, uid, causeFor(interest, seen, latest));
    else if (role !== 'proof') this.wake(interest, uid, 'recheck');
  }

  stop(): void {
    for (const cancel of this.paused.values()) cancel();
  }

  private wake(interest: ObjectInterest, uid: string, cause: WakeCause | undefined): void {
    if (!cause || this.paused.has(interest)) return;
    const pauseMs = (interest.pausedUntil ?? 0) - performance.now();
    if (pauseMs <= 0) {
      this.onWake(uid, cause);
      return;
    }
    const cancel = startTimer(pauseMs, () => {
      this.paused.delete(interest);
      this.onWake(uid, 'watch');
    });
    this.paused.set(interest, cancel);
  }
}
