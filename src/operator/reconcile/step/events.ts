import { randomUUID } from 'node:crypto';
import type { Client } from '../../../kube/client.js';
import { hasCode } from '../../../kube/errors.js';
import { refTo, type Ref } from '../../../kube/resource.js';
import { createIfAbsent, FIELD_MANAGER, mergePatch } from '../../../kube/write.js';
import type { OwnerEvent } from '../api/options.js';
import { EVENTS } from '../owner/account.js';
import type { OwnerId } from '../owner/id.js';
import { fitMessage } from './limits.js';

/** For each reason, until the owner changes or recovers: a message may differ at every attempt. */
const FAILURES_PER_REASON = 5;

// client-go's figures: an object gets this many Events at once, and then one in five minutes.
const BURST = 25;
const REFILL_MS = 5 * 60_000;
/** Past this many different messages for one reason, the others count as one Event. */
const MESSAGES_PER_REASON = 9;
/** The server keeps an Event for an hour by default. */
const KEPT_MS = 60 * 60_000;

export type WarningEvent = Omit<OwnerEvent, 'type'>;

/** The failures of one object that have had their Event. */
export class PostedEvents {
  private readonly messages = new Map<string, Set<string>>();

  /** Takes note of an Event, and says whether to post it. */
  admit({ reason, message }: WarningEvent): boolean {
    const posted = this.messages.get(reason) ?? new Set();
    if (posted.has(message) || posted.size >= FAILURES_PER_REASON) return false;
    this.messages.set(reason, posted.add(message));
    return true;
  }

  clear(): void {
    this.messages.clear();
  }
}

interface Series {
  ref: Ref;
  /** The type and the reason. */
  topic: string;
  count: number;
  lastAt: number;
}

const keyOfEvent = ({ type, reason, message }: OwnerEvent): string => `${type} ${reason} ${message}`;

/** Holds one owner's Events until its step reports, and counts repeats as client-go's recorder does. */
export class EventRecorder {
  private readonly pending: OwnerEvent[] = [];
  private readonly series = new Map<string, Series>();
  /** By type, so that Normal Events crowd out no Warning: when its allowance is used up until. */
  private readonly spentUntil = { Normal: -Infinity, Warning: -Infinity };
  /** What this step and the one before it have found. */
  private findings = { now: new Set<string>(), before: new Set<string>() };

  /** For something that has happened. */
  add(event: OwnerEvent): void {
    const now = performance.now();
    const spent = Math.max(this.spentUntil[event.type], now - BURST * REFILL_MS) + REFILL_MS;
    if (spent > now) return;
    this.spentUntil[event.type] = spent;
    this.pending.push(event);
  }

  /** For a state of affairs, which is news only if the step before did not find it too. */
  addFinding(event: OwnerEvent): void {
    const key = keyOfEvent(event);
    if (!this.findings.now.has(key) && !this.findings.before.has(key)) this.add(event);
    this.findings.now.add(key);
  }

  /** After a step that read the cluster. */
  endStep(): void {
    this.findings = { now: new Set(), before: this.findings.now };
  }

  async flush(client: Client, owner: OwnerId, mask: (message: string) => string): Promise<void> {
    for (const event of this.pending.splice(0))
      await this.post(client, owner, { ...event, message: mask(event.message) });
  }

  private async post(client: Client, owner: OwnerId, given: OwnerEvent): Promise<void> {
    const lastAt = performance.now();
    for (const [key, series] of this.series) if (lastAt - series.lastAt > KEPT_MS) this.series.delete(key);
    const topic = `${given.type} ${given.reason}`;
    const similar = [...this.series.values()].filter((series) => series.topic === topic).length;
    const combined = similar >= MESSAGES_PER_REASON && !this.series.has(keyOfEvent(given));
    const key = combined ? topic : keyOfEvent(given);
    const message = fitMessage(combined ? `(combined from similar events): ${given.message}` : given.message);

    const earlier = this.series.get(key);
    const count = (earlier?.count ?? 0) + 1;
    const counted = earlier && (await raiseCount(client, earlier.ref, count, message));
    const ref = counted ? earlier.ref : await postEvent(client, owner, { ...given, message }, count);
    this.series.set(key, { ref, topic, count, lastAt });
  }
}

/** False if the Event has expired, or the operator may only create Events. */
function raiseCount(client: Client, ref: Ref, count: number, message: string): Promise<boolean> {
  return mergePatch(client, ref, { count, message, lastTimestamp: new Date().toISOString() }).then(
    () => true,
    (error: unknown) => {
      if (hasCode(error, 403, 404)) return false;
      throw error;
    },
  );
}

export async function postEvent(
  client: Client,
  involvedObject: OwnerId,
  event: OwnerEvent,
  count: number = 1,
): Promise<Ref> {
  const now = new Date().toISOString();
  // Named here and not by the server, so that a repeat after a lost reply adds no second Event.
  const name = `${FIELD_MANAGER}.${randomUUID()}`;
  // The server wants the Events of a cluster-scoped object in `default`.
  const ref = refTo(EVENTS, involvedObject.namespace ?? 'default', name);
  await createIfAbsent(client, ref, {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name },
    involvedObject,
    type: event.type,
    reason: event.reason,
    message: event.message,
    source: { component: FIELD_MANAGER },
    firstTimestamp: now,
    lastTimestamp: now,
    count,
  });
  return ref;
}
