import { createHash } from 'node:crypto';
import type { LedgerOwner } from '../../../ledger/format.js';
import { InputError } from '../../../manifest/errors.js';
import { splitApiVersion } from '../../../manifest/identity.js';
import { valueAt } from '../../../manifest/object.js';

export type OwnerId = Pick<LedgerOwner, 'apiVersion' | 'kind' | 'namespace' | 'name' | 'uid'>;

const UNTYPED = '. The items of a list may lack it: pass { ...item, apiVersion, kind }';

export function identifyOwner(owner: unknown): OwnerId {
  const text = (...path: string[]): string => {
    const value = valueAt(owner, ...path);
    if (typeof value === 'string' && value !== '') return value;
    throw new InputError(`the owner has no ${path.join('.')}${path.length === 1 ? UNTYPED : ''}`);
  };
  const namespace = valueAt(owner, 'metadata', 'namespace') ? text('metadata', 'namespace') : undefined;
  const [name, uid] = [text('metadata', 'name'), text('metadata', 'uid')];
  return { apiVersion: text('apiVersion'), kind: text('kind'), ...(namespace && { namespace }), name, uid };
}

export const isOfKind = (owner: OwnerId, { group, kind }: { group: string; kind: string }): boolean =>
  owner.kind === kind && splitApiVersion(owner.apiVersion).group === group;

export const UID_SUFFIX_LENGTH = 36;

/** The words are for people. The UID alone tells two owners apart. */
export function inventoryName({ kind, namespace, name, uid }: OwnerId): string {
  const words = `${kind} ${namespace ?? ''} ${name}`.slice(0, 180).toLowerCase();
  return [...(words.match(/[a-z0-9]+/g) ?? []), uidSuffix(uid)].join('-');
}

/** An aggregated API may give UIDs of any shape. */
export function uidSuffix(uid: string): string {
  const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(uid);
  return uuid ? uid : createHash('sha256').update(uid).digest('hex').slice(0, UID_SUFFIX_LENGTH);
}
