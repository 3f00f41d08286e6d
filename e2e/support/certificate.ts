import { join } from 'node:path';
import { run, scratch, succeed } from './process.js';

/** A self-signed certificate for 127.0.0.1 and localhost, which is its own CA. */
export async function certificate() {
  const cwd = scratch();
  const args =
    'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve ' +
    '-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:localhost -out tls.crt -keyout tls.key';
  await succeed(run('openssl', args.split(' '), { cwd }));
  return { certFile: join(cwd, 'tls.crt'), keyFile: join(cwd, 'tls.key') };
}
