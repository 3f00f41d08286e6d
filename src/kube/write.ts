import type { JsonObject } from '../manifest/object.js';
import type { Client } from './client.js';
import { ApiError, hasCode } from './errors.js';
import type { Depth } from './reader.js';
import { METADATA_ONLY } from './request.js';
import { collectionPath, objectPath, type Ref, type Stored } from './resource.js';

export const FIELD_MANAGER = 'kube-inventory';

/** An apply with this resourceVersion creates an absent object, and conflicts with any that exists. */
export const ONLY_IF_ABSENT = '1';

export async function serverSideApply(
  client: Client,
  ref: Ref,
  body: object,
  {
    dryRun = false,
    depth = 'metadata',
    manager = FIELD_MANAGER,
  }: { dryRun?: boolean; depth?: Depth; manager?: string } = {},
): Promise<Stored> {
  if (dryRun && client.scope.dryRuns) return client.scope.dryRuns(client).apply(ref, body, manager);
  const applied = await client.request<Stored>({
    method: 'PATCH',
    path: objectPath(ref),
    // An apply refuses unknown fields in any case. Validation would only parse the body again, for repeated keys.
    query: {
      fieldManager: manager,
      force: 'true',
      fieldValidation: 'Ignore',
      dryRun: dryRun ? 'All' : undefined,
    },
    contentType: 'application/apply-patch+yaml',
    accept: depth === 'metadata' ? METADATA_ONLY : undefined,
    body,
  });
  if (!dryRun) client.scope.onApplied?.(ref, applied, depth);
  return applied;
}

/** With `strict`, the server refuses unknown fields, as it does in an apply. */
export function create(
  client: Client,
  ref: Ref,
  body: object,
  {
    dryRun = false,
    strict = false,
    depth = 'metadata',
  }: { dryRun?: boolean; strict?: boolean; depth?: Depth } = {},
): Promise<Stored> {
  if (dryRun && client.scope.dryRuns) return client.scope.dryRuns(client).create(ref, body);
  return client.request({
    method: 'POST',
    path: collectionPath(ref, ref.namespace),
    query: {
      fieldManager: FIELD_MANAGER,
      fieldValidation: strict ? 'Strict' : undefined,
      dryRun: dryRun ? 'All' : undefined,
    },
    accept: depth === 'metadata' ? METADATA_ONLY : undefined,
    body,
  });
}

export async function createIfAbsent(...request: Parameters<typeof create>): Promise<void> {
  await create(...request).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
}

/** A compare-and-swap on the resourceVersion in `body`, or a create if it has none. */
export async function createOrReplace(
  client: Client,
  ref: Ref,
  body: JsonObject & { metadata: { name: string; resourceVersion?: string } },
): Promise<Stored> {
  const query = { fieldManager: FIELD_MANAGER };
  const reply = await (body.metadata.resourceVersion === undefined
    ? create(client, ref, body)
    : client.request<Stored>({ method: 'PUT', path: objectPath(ref), query, accept: METADATA_ONLY, body }));
  client.scope.onApplied?.(ref, { ...body, metadata: reply.metadata }, 'whole');
  return reply;
}

export async function mergePatch(
  client: Client,
  ref: Ref,
  patch: object,
  {
    subresource,
    dryRun = false,
    depth = 'metadata',
  }: { subresource?: 'status'; dryRun?: boolean; depth?: Depth } = {},
): Promise<Stored> {
  if (dryRun && client.scope.dryRuns) return client.scope.dryRuns(client).patch(ref, patch);
  const patched = await client.request<Stored>({
    method: 'PATCH',
    path: objectPath(ref) + (subresource ? `/${subresource}` : ''),
    query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
    contentType: 'application/merge-patch+json',
    accept: depth === 'metadata' ? METADATA_ONLY : undefined,
    body: patch,
  });
  if (!dryRun && !subresource) client.scope.onApplied?.(ref, patched, depth);
  return patched;
}

/** Deletes that version of that object and no other. Says whether it is gone already, or only terminating. */
export async function remove(
  client: Client,
  ref: Ref,
  { uid, resourceVersion }: { uid: string; resourceVersion: string },
  propagationPolicy: 'Background' | 'Orphan' = 'Background',
): Promise<boolean> {
  client.scope.beforeDelete?.(ref, uid);
  // The answer is a Status, or the object, which has a deletionTimestamp only if it is still there.
  const answer = await client.request<Partial<Stored>>({
    method: 'DELETE',
    path: objectPath(ref),
    // With no policy, a Job would orphan its pods.
    body: { preconditions: { uid, resourceVersion }, propagationPolicy },
  });
  if (answer.metadata?.uid === uid) return !answer.metadata.deletionTimestamp;
  if (answer.kind === 'Status' && answer.status === 'Success') return true;
  throw new ApiError(502, { message: "the answer to its DELETE was not the API server's" });
}
