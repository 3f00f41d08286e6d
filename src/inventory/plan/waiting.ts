import type { Ref } from '../../kube/resource.js';
import { describe, isNamespace, type Identity } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import type { Explanation } from '../run/failure.js';

export const describeSome = (objects: readonly Identity[]): string =>
  listSome([...new Set(objects.map(describe))].sort(), 5);

export function stillTerminating(ref: Ref, { finalizers }: { finalizers: readonly string[] }): Explanation {
  const reason = 'terminating';
  if (finalizers.length > 0) {
    const plural = finalizers.length > 1 ? 's' : '';
    return { reason, message: `terminating, held by the finalizer${plural} ${finalizers.join(', ')}` };
  }
  return { reason, message: isNamespace(ref) ? 'terminating, until its contents are gone' : 'terminating' };
}

export const waitsFor = (refs: readonly Identity[]): Explanation => ({
  reason: 'blocked',
  message: `it waits for ${describeSome(refs)}`,
});
