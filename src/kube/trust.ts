import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';

// Where the Linux distributions and the BSDs keep their bundle.
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

const UNKNOWN_AUTHORITY =
  /^(UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)|(DEPTH_ZERO_)?SELF_SIGNED_CERT)/;

export const isUnknownAuthority = ({ code }: { code?: string }): boolean =>
  UNKNOWN_AUTHORITY.test(code ?? '');

/** Node 24 suggests `--use-system-ca`, which has no effect on a connection that is given its authorities. */
export const withoutNodeAdvice = (message: string): string => message.replace(/; [^;]*--use-system-ca/, '');

/** The authorities that kubectl trusts when it is given none, and Node's. By itself Node reads only its own list. */
export function systemCertificates(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const files = [
    ...(SSL_CERT_FILE ? [SSL_CERT_FILE] : SYSTEM_BUNDLES),
    ...(SSL_CERT_DIR?.split(delimiter) ?? []).flatMap((folder) =>
      orNone(() => readdirSync(folder).map((name) => join(folder, name))),
    ),
    ...(NODE_EXTRA_CA_CERTS ? [NODE_EXTRA_CA_CERTS] : []),
  ];
  return [...rootCertificates, ...files.flatMap((file) => orNone(() => [readFileSync(file, 'utf8')]))];
}

function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
