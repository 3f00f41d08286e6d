import { CREATE_ONLY, ONCE, PATCH, RECREATE, roleOf, SHARED } from '../../manifest/annotations.js';
import type { Manifest } from '../../manifest/object.js';
import { hookOf } from './hooks.js';

/** Each is about creating or deleting the object. */
const NOT_FOR_A_PATCH = [SHARED, ONCE, CREATE_ONLY, RECREATE];

/** Why an object cannot be shared or patched. */
export function roleProblems({ annotations = {}, ownerReferences }: Manifest['metadata']): string[] {
  const role = roleOf(annotations);
  if (!role) return [];
  if (hookOf(annotations))
    return [`a hook cannot have ${role === 'patch' ? PATCH : SHARED}, since it is deleted to run again`];
  if (role === 'shared') return [];
  const problems = NOT_FOR_A_PATCH.filter((key) => (annotations[key] ?? 'false') !== 'false').map(
    (key) => `${PATCH} cannot be combined with ${key}, since a patch never creates or deletes its object`,
  );
  return [ownerReferences ?? []].flat().length > 0
    ? [
        ...problems,
        'a patch cannot set ownerReferences, since the garbage collector would then delete the object',
      ]
    : problems;
}
