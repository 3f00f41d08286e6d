import { expect } from 'vitest';
import { eventually, type Admin, type Json } from '../support/index.js';

/** A result's changes and skips, as `Kind/name` → the action or the reason. */
export const outcomes = ({ changes, skipped = [] }: Json) =>
  Object.fromEntries(
    [...changes, ...skipped].map((item: Json) => [`${item.kind}/${item.name}`, item.action ?? item.reason]),
  );

/** All that would differ after a rollout or a recreation. It waits for each Deployment's controller first. */
export async function whatRuns(admin: Admin, namespace: string) {
  await eventually(async () => {
    for (const { metadata, status } of await admin.list('apps/v1', 'Deployment', namespace))
      expect(status.observedGeneration).toBe(metadata.generation);
  });
  const kinds = [
    ['apps/v1', 'Deployment'],
    ['apps/v1', 'ReplicaSet'],
    ['v1', 'Service'],
  ];
  const lists = await Promise.all(kinds.map(([apiVersion, kind]) => admin.list(apiVersion, kind, namespace)));
  return lists
    .flat()
    .map(({ kind, metadata, spec }) => ({ kind, name: metadata.name, uid: metadata.uid, spec }));
}
