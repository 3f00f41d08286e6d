import { randomUUID } from 'node:crypto';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { collectionPath } from '../kube/resource.js';
import { FIELD_MANAGER } from '../kube/write.js';
import type { LedgerOwner as OwnerId } from '../ledger/format.js';

const EVENTS = { group: '', version: 'v1', kind: 'Event', plural: 'events' };

export async function postWarning(
  client: Client,
  involvedObject: OwnerId,
  { reason, message }: { reason: string; message: string },
): Promise<void> {
  const now = new Date().toISOString();
  const body = {
    apiVersion: 'v1',
    kind: 'Event',
    // Named here and not by the server, so that a repeat after a lost reply adds no second Event.
    metadata: { name: `${FIELD_MANAGER}.${randomUUID()}` },
    involvedObject,
    type: 'Warning',
    reason,
    message,
    source: { component: FIELD_MANAGER },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  // The server wants the Events of a cluster-scoped object in `default`.
  const path = collectionPath(EVENTS, involvedObject.namespace ?? 'default');
  await client.request({ method: 'POST', path, body }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
}
