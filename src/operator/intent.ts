import { createHash } from 'node:crypto';
import type { Stored } from '../kube/resource.js';
import { toJson } from '../manifest/json.js';

export const hashOf = (value: unknown): string => createHash('sha256').update(toJson(value)).digest('base64');

/** What an owner asks for, in two parts. The status and the finalizers, which a step writes, are in neither. */
export interface Intent {
  /** Whether it is being deleted, and every field outside `metadata` and `status`. */
  spec: string;
  /** Its labels and annotations. */
  tags: string;
}

export function intentOf({ metadata, status, apiVersion, kind, ...fields }: Stored): Intent {
  return {
    spec: hashOf([metadata.deletionTimestamp !== undefined, fields]),
    tags: hashOf([metadata.labels, metadata.annotations]),
  };
}

/** What a change to an owner calls for. `restart` means that a step under way works towards the wrong end. */
export function responseTo(before: Stored, after: Stored): 'restart' | 'step' | 'none' {
  const [was, is] = [intentOf(before), intentOf(after)];
  if (was.spec !== is.spec) return 'restart';
  const { finalizers = [], deletionTimestamp } = after.metadata;
  const stripped = !deletionTimestamp && before.metadata.finalizers?.some((one) => !finalizers.includes(one));
  return was.tags !== is.tags || stripped ? 'step' : 'none';
}
