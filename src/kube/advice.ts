const ADMIN = "ask the cluster's administrator to";

/** The server passes on what its storage, a webhook's dialer or its merge library has said. Each has a known cause. */
const KNOWN: [raw: RegExp, advice: string][] = [
  [
    /etcdserver: request is too large|trying to send message larger than max|[Rr]equest entity too large/,
    'The object is larger than the cluster stores, about 1.5 MiB with its managed fields. Split it, or keep the data elsewhere',
  ],
  [
    /database space exceeded|etcdserver: no space/,
    `etcd is full, and takes no write: ${ADMIN} compact and defragment it, and to clear its NOSPACE alarm`,
  ],
  [
    /etcdserver: (request timed out|leader changed|no leader|too many requests)/,
    `etcd is overloaded or has no leader. Try again, and if it lasts, ${ADMIN} check its members and disks`,
  ],
  [
    /etcdserver: corrupt cluster|StorageError: corrupt object/,
    `The stored data is damaged: ${ADMIN} repair etcd, or to restore it from a backup`,
  ],
  [
    /no matching (prefix|key) (was )?found|failed to (en|de)crypt|unable to transform key/,
    `The server's key for encryption at rest is missing or out of reach: ${ADMIN} restore it, or its KMS plugin`,
  ],
  [
    /conversion webhook for .* failed/,
    "The CRD's conversion webhook does not answer, so its objects cannot be read or written. Repair the Service that its spec.conversion names",
  ],
  [
    /request to convert CR (from|to) an invalid group\/version/,
    'An object is still stored or managed in a version that its CRD has dropped. Put that version back into the CRD, and write each object once',
  ],
  [
    /failed calling webhook/,
    'That admission webhook does not answer. Repair its pods, Service or certificate, or if it is gone for good, delete its webhook configuration',
  ],
  [
    /failed to create typed patch object.*field not declared in schema/s,
    "The cluster's version of this kind has no such field. Check its spelling and indentation, or upgrade the CRD first",
  ],
  [
    /failed to create typed patch object.*expected (string|numeric|boolean|list|map)/s,
    'That field has the wrong type. In YAML, a number or a boolean needs quotes to be a string',
  ],
  [
    /failed to create typed patch object.*duplicate entries for key/s,
    'That list has two items with one key. Remove one, or rename it',
  ],
  [
    /metadata\.annotations: Too long/,
    "An object's annotations hold 256 KiB in all. Shorten them, or move the data to a ConfigMap",
  ],
];

/** The server's message, followed by its cause and a way out if we know them. `raw` is it before any was withheld. */
export function withAdvice(message: string, raw: string = message): string {
  const advice = KNOWN.find(([pattern]) => pattern.test(raw))?.[1];
  return advice ? `${message.replace(/\.$/, '')}. ${advice}` : message;
}
