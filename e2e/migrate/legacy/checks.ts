import assert from 'node:assert/strict';
import type { Admin, Json } from '../../support/admin.js';
import { eventually } from '../../support/eventually.js';

/** A result's changes and skips, as `Kind/name` → the action or the reason. */
export const outcomes = ({ changes, skipped = [] }: Json) =>
  Object.fromEntries(
    [...changes, ...skipped].map((item: Json) => [`${item.kind}/${item.name}`, item.action ?? item.reason]),
  );

const revisionOf = ({ metadata }: Json) => Number(metadata.annotations['deployment.kubernetes.io/revision']);

/** All that would differ after a rollout or a recreation. It waits for each Deployment's controller first. */
export async function whatRuns(admin: Admin, namespace: string) {
  await eventually(async () => {
    const deployments = await admin.list('apps/v1', 'Deployment', namespace);
    const sets = await admin.list('apps/v1', 'ReplicaSet', namespace);
    for (const { metadata, spec, status } of deployments) {
      assert.equal(status.observedGeneration, metadata.generation);
      // After several edits in a row, the newest ReplicaSet stays empty until an older one has made room.
      const newest = sets
        .filter((set) => set.metadata.ownerReferences?.[0].uid === metadata.uid)
        .sort((a, b) => revisionOf(b) - revisionOf(a))[0];
      assert.equal(newest.spec.replicas > 0, spec.replicas > 0);
    }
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

/** All that a person could have set on a live object, and its UID. */
function contentOf({ status, metadata, ...fields }: Json) {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) =>
      !/^kube-inventory\.dev\/|last-applied-configuration$|daemonset\.template\.generation$/.test(key),
  );
  const { uid, name, labels, finalizers, ownerReferences } = metadata;
  return {
    ...fields,
    uid,
    name,
    labels,
    finalizers,
    ownerReferences,
    annotations: Object.fromEntries(annotations),
  };
}

export const contentsOf = (admin: Admin, objects: Json[]) =>
  Promise.all(objects.map(async (each) => contentOf(await admin.get(each))));
