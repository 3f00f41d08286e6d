import type { Metadata } from '../../../kube/resource.js';
import type { ListInterest, ListReply } from '../../reconcile/api/loop-link.js';
import type { WakeCause } from '../queue.js';
import { mayMatch } from './label-selector.js';
import { withReader } from './store.js';

export type Selected = Pick<Metadata, 'namespace' | 'name' | 'resourceVersion'>;
type Selector = Pick<ListInterest, 'namespace' | 'selector'>;

interface Selection extends Selector {
  /** With the UID of the owner that has each. */
  interests: Map<ListInterest, string>;
  /** Until when an object may have joined it, on the monotonic clock. */
  changedAt: number;
  /** As a step has listed it since, and the impersonated accounts that did. */
  listed?: { items: Selected[]; readers: readonly string[] | undefined };
}

const keyOf = ({ namespace, selector = '' }: Selector): string => `${namespace}/${selector}`;

/** The lists of one kind that renders have asked for. Each object in one is followed by itself too. */
export class Selections {
  private readonly all = new Map<string, Selection>();

  constructor(private readonly onWake: (uid: string, cause: WakeCause) => void) {}

  get isEmpty(): boolean {
    return this.all.size === 0;
  }

  add(interest: ListInterest, uid: string, reply: ListReply | undefined, askedAt: number): void {
    const { namespace, selector } = interest;
    const selection = this.all.get(keyOf(interest)) ?? {
      ...{ namespace, selector, interests: new Map<ListInterest, string>() },
      changedAt: performance.now(),
    };
    this.all.set(keyOf(interest), selection);
    selection.interests.set(interest, uid);
    if (selection.changedAt > askedAt) this.onWake(uid, 'recheck');
    else if (reply)
      selection.listed = {
        items: reply.items.map(({ namespace, name, resourceVersion }) => ({
          namespace,
          name,
          resourceVersion,
        })),
        readers: withReader(selection.listed?.readers, reply.account),
      };
  }

  delete(interest: ListInterest): void {
    const { interests } = this.all.get(keyOf(interest)) ?? {};
    interests?.delete(interest);
    if (interests?.size === 0) this.all.delete(keyOf(interest));
  }

  /** Undefined if an object may have joined since it was listed. One that has changed or left has another version. */
  get(selector: Selector, account: string | undefined): Selected[] | undefined {
    const { listed } = this.all.get(keyOf(selector)) ?? {};
    return account === undefined || listed?.readers?.includes(account) ? listed?.items : undefined;
  }

  /** For an event, or with no object, for a gap in the events. */
  noteChange(object?: Metadata): void {
    for (const selection of this.all.values()) {
      const elsewhere = selection.namespace !== '' && selection.namespace !== object?.namespace;
      if (object && (elsewhere || !mayMatch(selection.selector, object.labels))) continue;
      selection.changedAt = performance.now();
      selection.listed = undefined;
      for (const uid of selection.interests.values()) this.onWake(uid, object ? 'watch' : 'recheck');
    }
  }
}
