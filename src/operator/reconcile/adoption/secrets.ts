import type { Change } from '../../../inventory/result.js';
import { CREATE_ONLY, ONCE } from '../../../manifest/annotations.js';
import { describe, isSecret } from '../../../manifest/identity.js';
import { normalize } from '../../../manifest/normalize.js';
import { listSome } from '../../../messages/list.js';
import type { ReconcileContext } from '../step/context.js';
import { identityOfChange } from '../step/fights.js';
import type { RenderOutput } from '../step/result.js';

/** For Secrets whose values may come from another seed: adopted ones, or those of a lost ledger. A Secret that is never updated keeps its values. */
export function warnOfReplacedSecrets(
  { warn }: ReconcileContext,
  { objects }: RenderOutput,
  changes: readonly Change[],
  action: 'adopted' | 'updated',
): void {
  const written = changes.filter(
    (change) => change.action === action && change.reason !== 'shared' && isSecret(identityOfChange(change)),
  );
  if (written.length === 0) return;
  const updated = normalize(objects).flatMap(({ manifest: { kind, metadata } }) =>
    kind === 'Secret' && ![ONCE, CREATE_ONLY].some((key) => metadata.annotations?.[key] === 'true')
      ? metadata.name
      : [],
  );
  const replaced = written.filter(({ name }) => updated.includes(name));
  if (replaced.length > 0)
    warn(
      `nothing records an earlier seed, so values derived from this owner's may have replaced those in ${listSome(replaced.map(describe), 3)}`,
      'NewSeed',
    );
}
