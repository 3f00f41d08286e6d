import type { Entries } from '../../ledger/entry.js';
import type { Normalized } from '../../manifest/normalize.js';
import { withRemedy } from '../../messages/remedy.js';
import { EmptyInputError } from '../failure.js';
import { hookOf } from '../member/hooks.js';
import type { Run } from '../run/run.js';

/**
 * An input with no member is most often a render gone wrong. It passes only if it would prune no member, and is
 * an operator's or has a hook to run. Without `entries`, only what needs no ledger is refused.
 */
export function refuseEmpty(
  { owner, wording }: Run,
  objects: Normalized[],
  { allowEmpty, prune = true }: { allowEmpty?: boolean; prune?: boolean },
  entries: Entries = new Map(),
): Normalized[] {
  const hookIn = ({ manifest }: Normalized): ReturnType<typeof hookOf> =>
    hookOf(manifest.metadata.annotations);
  if (allowEmpty === true || objects.some((object) => !hookIn(object))) return objects;
  const hasPurpose = owner !== undefined || objects.some((object) => hookIn(object)?.events.length);
  if (hasPurpose && !(prune && [...entries.values()].some(({ hook }) => !hook))) return objects;
  const message = `the input has no objects${objects.length > 0 ? ' other than hooks' : ''}`;
  const remedy = { goal: 'To prune every member', option: 'allowEmpty', value: true };
  throw new EmptyInputError(withRemedy({ message, remedy }, wording));
}
