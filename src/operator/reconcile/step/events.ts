import { randomUUID } from 'node:crypto';
import type { Client } from '../../../kube/client.js';
import { refTo } from '../../../kube/resource.js';
import { createIfAbsent, FIELD_MANAGER } from '../../../kube/write.js';
import type { OwnerId } from '../owner/id.js';

const EVENTS = { group: '', version: 'v1', kind: 'Event', plural: 'events' };

/** For each reason, until the owner changes or recovers: a message may differ at every attempt. */
const EVENTS_PER_REASON = 5;

export interface WarningEvent {
  reason: string;
  message: string;
}

/** The Warning Events of one owner that are posted already. */
export class PostedEvents {
  private readonly messages = new Map<string, Set<string>>();

  /** Takes note of an Event, and says whether to post it. */
  admit({ reason, message }: WarningEvent): boolean {
    const posted = this.messages.get(reason) ?? new Set();
    if (posted.has(message) || posted.size >= EVENTS_PER_REASON) return false;
    this.messages.set(reason, posted.add(message));
    return true;
  }

  clear(): void {
    this.messages.clear();
  }
}

export function postWarning(client: Client, involvedObject: OwnerId, event: WarningEvent): Promise<void> {
  const now = new Date().toISOString();
  // Named here and not by the server, so that a repeat after a lost reply adds no second Event.
  const name = `${FIELD_MANAGER}.${randomUUID()}`;
  // The server wants the Events of a cluster-scoped object in `default`.
  return createIfAbsent(client, refTo(EVENTS, involvedObject.namespace ?? 'default', name), {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name },
    involvedObject,
    type: 'Warning',
    reason: event.reason,
    message: event.message,
    source: { component: FIELD_MANAGER },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  });
}
