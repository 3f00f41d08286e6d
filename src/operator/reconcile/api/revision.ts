import { createHash } from 'node:crypto';
import { fingerprintOf } from '../../../inventory/member/fingerprint.js';
import type { Metadata } from '../../../kube/resource.js';
import { MARKS } from '../../../manifest/annotations.js';
import { toJson } from '../../../manifest/json.js';
import { isPatchManager } from '../../../inventory/member/patches.js';

export const hashJson = (value: unknown): string =>
  createHash('sha256').update(toJson(value)).digest('base64');

/** One state of an object, in the two degrees of detail that a watch compares. */
export interface Revision {
  /** It changes with every write. */
  resourceVersion: string;
  /** A hash that changes with drift or a deletion, and not with a status update or another manager's own fields. */
  ours: string;
}

const ABSENT: Revision = { resourceVersion: '', ours: '' };

export function revisionOf(metadata: Metadata | undefined): Revision {
  if (!metadata) return ABSENT;
  const { resourceVersion, uid, deletionTimestamp, annotations } = metadata;
  const marks = MARKS.map((mark) => annotations?.[mark]);
  const patches = metadata.managedFields?.filter(isPatchManager).map(({ fieldsV1 }) => fieldsV1) ?? [];
  return {
    resourceVersion,
    ours: hashJson([uid, deletionTimestamp, fingerprintOf(metadata), marks, patches]),
  };
}
