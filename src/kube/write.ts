import type { Client } from './client.js';
import { ApiError } from './errors.js';
import { METADATA_ONLY, type Depth } from './read.js';
import { collectionPath, objectPath, type Ref, type Stored } from './resource.js';

export const FIELD_MANAGER = 'kube-inventory';

/** An apply with this resourceVersion creates an absent object, and conflicts with any that exists. */
export const CREATE_ONLY = '1';

export function serverSideApply(
  client: Client,
  ref: Ref,
  body: object,
  { dryRun = false, depth = 'metadata' }: { dryRun?: boolean; depth?: Depth } = {},
): Promise<Stored> {
  return client.request({
    method: 'PATCH',
    path: objectPath(ref),
    // An apply refuses unknown fields in any case. Validation would only parse the body again, for repeated keys.
    query: {
      fieldManager: FIELD_MANAGER,
      force: 'true',
      fieldValidation: 'Ignore',
      dryRun: dryRun ? 'All' : undefined,
    },
    contentType: 'application/apply-patch+yaml',
    accept: depth === 'metadata' ? METADATA_ONLY : undefined,
    body,
  });
}

export function create(client: Client, ref: Ref, body: object, { dryRun = false } = {}): Promise<Stored> {
  return client.request({
    method: 'POST',
    path: collectionPath(ref, ref.namespace),
    query: { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined },
    accept: METADATA_ONLY,
    body,
  });
}

export function mergePatch(client: Client, ref: Ref, patch: object): Promise<Stored> {
  return client.request({
    method: 'PATCH',
    path: objectPath(ref),
    query: { fieldManager: FIELD_MANAGER },
    contentType: 'application/merge-patch+json',
    accept: METADATA_ONLY,
    body: patch,
  });
}

/** Deletes that version of that object and no other. Says whether it is gone already, or only terminating. */
export async function remove(
  client: Client,
  ref: Ref,
  { uid, resourceVersion }: { uid: string; resourceVersion: string },
): Promise<boolean> {
  // The answer is a Status, or the object, which has a deletionTimestamp only if it is still there.
  const answer = await client.request<Partial<Stored>>({
    method: 'DELETE',
    path: objectPath(ref),
    // With no policy, a Job would orphan its pods.
    body: { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' },
  });
  if (answer.metadata?.uid === uid) return !answer.metadata.deletionTimestamp;
  if (answer.kind === 'Status' && answer.status === 'Success') return true;
  throw new ApiError(502, { message: "the answer to its DELETE was not the API server's" });
}

export async function mayDelete(client: Client, { group, plural, namespace, name }: Ref): Promise<boolean> {
  const review = await client.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    body: { spec: { resourceAttributes: { verb: 'delete', group, resource: plural, namespace, name } } },
  });
  return review.status.allowed;
}
