import type { Metadata, Stored } from '../../../kube/resource.js';
import { hashJson } from '../api/revision.js';

/** With the ledger's namespace, it names the annotation in which a step notes on an owner what became of its ledger. */
export const LEDGER_NOTE_PREFIX = 'ledger.kube-inventory.dev/';

/** An owner's annotations as its user set them. */
export function usersAnnotations({ annotations = {} }: Metadata): Metadata['annotations'] {
  const theirs = Object.entries(annotations).filter(([name]) => !name.startsWith(LEDGER_NOTE_PREFIX));
  return theirs.length > 0 ? Object.fromEntries(theirs) : undefined;
}

/** Hashes of what an owner asks for. What a step writes to it is in neither. */
export interface OwnerIntent {
  /** Whether it is being deleted, and every field outside `metadata` and `status`. */
  spec: string;
  /** That, and its labels and annotations. */
  whole: string;
}

export function ownerIntent({ metadata, status, apiVersion, kind, ...fields }: Stored): OwnerIntent {
  const spec = hashJson([metadata.deletionTimestamp !== undefined, fields]);
  return { spec, whole: hashJson([spec, metadata.labels, usersAnnotations(metadata)]) };
}

/** What a change to an owner calls for. `restart` means that a step under way works towards the wrong end. */
export function responseTo(before: Stored, after: Stored): 'restart' | 'step' | 'none' {
  const [was, is] = [ownerIntent(before), ownerIntent(after)];
  if (was.spec !== is.spec) return 'restart';
  const { finalizers = [], deletionTimestamp } = after.metadata;
  const stripped = !deletionTimestamp && before.metadata.finalizers?.some((one) => !finalizers.includes(one));
  return was.whole !== is.whole || stripped ? 'step' : 'none';
}
