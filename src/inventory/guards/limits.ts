import { isNamespace, type Identity } from '../../manifest/identity.js';
import type { GuardInput, Objection, PruneCandidate } from './guard.js';

const LIMITS = ['/ResourceQuota', '/LimitRange', 'networking.k8s.io/NetworkPolicy'];

/** Whether it restricts what runs in its Namespace. */
export const isLimit = ({ group, kind }: Identity): boolean => LIMITS.includes(`${group}/${kind}`);

/**
 * What still runs in a Namespace that could not be deleted keeps its limits. An input that still has a limit of
 * that kind there has replaced the old one, which may then go.
 */
export function limit(
  { ref, live }: PruneCandidate,
  { wanted }: GuardInput,
  objections: ReadonlyMap<PruneCandidate, Objection>,
): Objection | undefined {
  if (!isLimit(ref) || live.terminating) return undefined;
  if (wanted.some((other) => other.ref.kind === ref.kind && other.ref.namespace === ref.namespace))
    return undefined;
  const [, stays] =
    [...objections].find(([other]) => isNamespace(other.ref) && other.ref.name === ref.namespace) ?? [];
  const message = `it limits Namespace ${ref.namespace}, which stays`;
  if (stays?.reason === 'unavailable') return { reason: 'blocked', message };
  return stays?.reason === 'in-use' ? { reason: 'in-use', message } : undefined;
}
