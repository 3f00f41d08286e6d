// A read-only diff goes on where it may not read, by what the ledger has recorded.
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import type { ReadResult } from '../../kube/read-many.js';
import type { Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { liveOf, type Live } from './live.js';
import { nameOf } from '../../ledger/format.js';
import type { Run } from '../run/run.js';

export const isExcused = ({ scope }: Client, error: unknown): boolean =>
  scope.dryRuns !== undefined && hasCode(error, 403);

/** The groups whose namespaced kinds the role `view` may read, but for Secrets. */
const VIEWED = new Set(['', 'apps', 'batch', 'autoscaling', 'policy', 'networking.k8s.io']);

/** Only the digest in its entry can tell that role that the manifest of such a member has changed. */
export const isHiddenFromView = ({ group, namespace }: Ref): boolean => !namespace || !VIEWED.has(group);

/** Takes each object that may not be read to be as its entry says, and with no entry to be absent. */
export function orAsRecorded(
  { api: { client }, id }: Run,
  entries: Entries,
  reads: Map<string, ReadResult<Live>>,
): Map<string, ReadResult<Live>> {
  for (const [key, read] of client.scope.dryRuns ? reads : []) {
    if (read.state !== 'unknown' || !isExcused(client, read.error)) continue;
    const entry = entries.get(key);
    if (entry?.uid === undefined) reads.set(key, { state: 'absent' });
    else {
      const { name, uid, digest, fingerprint } = entry;
      const bare = liveOf({ metadata: { name, uid, resourceVersion: '' } }, entry);
      reads.set(keyOf(entry), {
        state: 'live',
        ref: entry,
        object: { ...bare, digest, fingerprint, ...marksOfRole(nameOf(id), entry) },
      });
    }
  }
  return reads;
}

function marksOfRole(
  self: string,
  { role, digest = '', fingerprint = '' }: Entry,
): Partial<Live> | undefined {
  if (role === 'patch') return { patches: new Map([[self, { digest, fingerprint, added: {}, fields: {} }]]) };
  return role && { holders: new Map([[self, digest]]), digest, fingerprint, markedFingerprint: fingerprint };
}
