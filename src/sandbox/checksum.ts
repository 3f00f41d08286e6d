import { createHash } from 'node:crypto';

/** The SHA-256 of a list of parts, in hex. Each part's length is hashed too, so parts cannot run together. */
export function checksum(parts: Iterable<string | Buffer>): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${Buffer.byteLength(part)}:`).update(part);
  return hash.digest('hex');
}
