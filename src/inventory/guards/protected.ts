import { isNamespace } from '../../manifest/identity.js';
import { isLedgerNamespace } from '../member/containers.js';
import type { Guard } from './guard.js';

export const systemNamespace: Guard = ({ ref }) =>
  isNamespace(ref) && (ref.name === 'default' || ref.name.startsWith('kube-'))
    ? { reason: 'protected', message: 'the namespaces default and kube-* are never deleted' }
    : undefined;

/** Only `delete` may take the ledger's own Namespace. An operator's holds its other ledgers too. */
export const homeNamespace: Guard = ({ ref }, { observed, mode }) =>
  isLedgerNamespace(observed.id, ref) && (mode === 'prune' || observed.owner !== undefined)
    ? { reason: 'in-use', message: 'it holds the ledger' }
    : undefined;
