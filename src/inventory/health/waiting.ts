import type { Ref } from '../../kube/resource.js';
import { describe, isNamespace, type Identity } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import { describeTerminating } from './rules.js';
import type { Explanation } from '../failure.js';

export const describeSome = (objects: readonly Identity[]): string =>
  listSome([...new Set(objects.map(describe))].sort(), 5);

export function stillTerminating(ref: Ref, { finalizers }: { finalizers: readonly string[] }): Explanation {
  const contents = finalizers.length === 0 && isNamespace(ref) ? ', until its contents are gone' : '';
  return { reason: 'terminating', message: describeTerminating(finalizers) + contents };
}

export const waitsFor = (refs: readonly Identity[]): Explanation => ({
  reason: 'blocked',
  message: `it waits for ${describeSome(refs)}`,
});
