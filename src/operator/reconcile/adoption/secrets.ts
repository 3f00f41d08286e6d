import type { Change } from '../../../inventory/result.js';
import { CREATE_ONLY, ONCE } from '../../../manifest/annotations.js';
import { describe, isSecret } from '../../../manifest/identity.js';
import { normalize } from '../../../manifest/normalize.js';
import { listSome } from '../../../messages/list.js';
import type { ReconcileContext } from '../step/context.js';
import { identityOfChange } from '../step/fights.js';
import type { RenderOutput } from '../step/result.js';

/** For an owner with a seed of its own. A Secret that is never updated keeps its values. */
export function warnOfAdoptedSecrets(
  { warn }: ReconcileContext,
  { objects }: RenderOutput,
  changes: readonly Change[],
): void {
  const adopted = changes.filter(
    (change) =>
      change.action === 'adopted' && change.reason !== 'shared' && isSecret(identityOfChange(change)),
  );
  if (adopted.length === 0) return;
  const updated = normalize(objects).flatMap(({ manifest: { kind, metadata } }) =>
    kind === 'Secret' && ![ONCE, CREATE_ONLY].some((key) => metadata.annotations?.[key] === 'true')
      ? metadata.name
      : [],
  );
  const replaced = adopted.filter(({ name }) => updated.includes(name));
  if (replaced.length > 0)
    warn(
      `this owner has a seed of its own, so values derived from it may have replaced those in ${listSome(replaced.map(describe), 3)}`,
      'NewSeed',
    );
}
