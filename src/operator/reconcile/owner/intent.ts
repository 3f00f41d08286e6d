import type { Stored } from '../../../kube/resource.js';
import { hashJson } from '../api/revision.js';

/** Hashes of what an owner asks for. The status and the finalizers, which a step writes, are in neither. */
export interface OwnerIntent {
  /** Whether it is being deleted, and every field outside `metadata` and `status`. */
  spec: string;
  /** That, and its labels and annotations. */
  whole: string;
}

export function ownerIntent({ metadata, status, apiVersion, kind, ...fields }: Stored): OwnerIntent {
  const spec = hashJson([metadata.deletionTimestamp !== undefined, fields]);
  return { spec, whole: hashJson([spec, metadata.labels, metadata.annotations]) };
}

/** What a change to an owner calls for. `restart` means that a step under way works towards the wrong end. */
export function responseTo(before: Stored, after: Stored): 'restart' | 'step' | 'none' {
  const [was, is] = [ownerIntent(before), ownerIntent(after)];
  if (was.spec !== is.spec) return 'restart';
  const { finalizers = [], deletionTimestamp } = after.metadata;
  const stripped = !deletionTimestamp && before.metadata.finalizers?.some((one) => !finalizers.includes(one));
  return was.whole !== is.whole || stripped ? 'step' : 'none';
}
