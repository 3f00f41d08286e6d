import { hasCode } from '../kube/errors.js';
import { NAMESPACES, refTo, type Ref } from '../kube/resource.js';
import { create } from '../kube/write.js';
import type { Run } from './run.js';

/** The Namespace that holds the ledger. */
export const homeOf = ({ id }: Run): Ref => refTo(NAMESPACES, '', id.namespace);

/** For `--create-namespace`. The Namespace gets no mark and no entry, so it is never deleted. */
export function homeCreator(
  run: Run,
  { createNamespace }: { createNamespace?: boolean },
): (() => Promise<void>) | undefined {
  if (!createNamespace) return undefined;
  return async () => {
    const ref = homeOf(run);
    await create(run.ledgers, ref, {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: ref.name },
    }).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  };
}
