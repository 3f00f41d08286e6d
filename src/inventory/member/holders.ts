// The marks of a shared object. Its owner mark names no inventory, and a second mark lists the holders.
import type { Metadata } from '../../kube/resource.js';
import { DIGEST_MARK, FINGERPRINT_MARK, HOLDERS_MARK, OWNER_MARK } from '../../manifest/annotations.js';
import { keyOf, type Identity } from '../../manifest/identity.js';

/** By `NAMESPACE/NAME`: the digest of that holder's own manifest. It is empty until the holder has applied one. */
export type Holders = ReadonlyMap<string, string>;

/** An earlier release takes it for an inventory whose ledger it cannot read, and so leaves the object alone. */
const ownerMarkOf = (object: Identity): string => `shared:${keyOf(object)}`;

/** Undefined unless the object is shared. Marks that were copied from another object count for nothing. */
export function holdersOf(object: Identity, { annotations }: Metadata): Holders | undefined {
  const mark = annotations?.[OWNER_MARK];
  if (!mark?.startsWith('shared:') || mark !== ownerMarkOf(object)) return undefined;
  const items = annotations?.[HOLDERS_MARK]?.split(',').filter(Boolean) ?? [];
  return new Map(items.map((item) => item.split('=')).map(([name = '', digest = '']) => [name, digest]));
}

export function holderMarks(object: Identity, holders: Iterable<[string, string]>): Record<string, string> {
  const items = [...new Map(holders)].map(([name, digest]) => `${name}=${digest}`);
  return { [OWNER_MARK]: ownerMarkOf(object), [HOLDERS_MARK]: items.sort().join() };
}

/**
 * Any holder may write the object, so no ledger can keep its fingerprint. It is known only after the write, so its
 * mark is written second, and names the manifest that it is for.
 */
export const fingerprintMark = (digest: string, fingerprint: string = ''): string =>
  `${digest}:${fingerprint}`;

/** The fingerprint that the last write left. Undefined if its run was killed before it could store that. */
export function markedFingerprint({ annotations }: Metadata): string | undefined {
  const [digest, fingerprint] = annotations?.[FINGERPRINT_MARK]?.split(':') ?? [];
  return digest === annotations?.[DIGEST_MARK] ? fingerprint : undefined;
}
