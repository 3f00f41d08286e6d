import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import type { AddressInfo, Server } from 'node:net';
import { join } from 'node:path';
import { commandPath } from './access.js';
import { certificate } from './certificate.js';
import { run, scratch, succeed, type RunOptions } from './process.js';

export const kubeconfigText = (cluster: object, user: object) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
  });

/** A kubeconfig in the words of a real one, with executable files beside it, and both programs to try it with. */
export function kubeconfigWith(cluster: object, user: object, files: Record<string, string> = {}) {
  const folder = scratch({ ...files, config: kubeconfigText(cluster, user) });
  for (const name of Object.keys(files)) chmodSync(join(folder, name), 0o755);
  const file = join(folder, 'config');
  const noProxies = Object.keys(process.env).flatMap((name) =>
    /proxy/i.test(name) ? [[name, undefined]] : [],
  );
  const start = (program: string, args: string[], options: RunOptions = {}) =>
    run(program, args, {
      ...options,
      env: { ...Object.fromEntries(noProxies), KUBECONFIG: file, ...options.env },
    });
  // Each makes one request, which needs a user who may list ConfigMaps.
  const kubectl = (flags: string[] = [], options?: RunOptions) =>
    start('kubectl', ['get', '--raw', '/api/v1/namespaces/default/configmaps', ...flags], options);
  const inventory = (flags: string[] = [], options?: RunOptions) =>
    start(process.execPath, [commandPath, 'list', ...flags], options);
  return { folder, file, start, kubectl, inventory, both: [kubectl, inventory] };
}

/** Gives `host:port`. The server does not keep the process alive. */
export async function listening(server: Server) {
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A certificate for 127.0.0.1, and the intermediate CA that signed it. */
export async function certificateChain() {
  const cwd = scratch();
  async function issue(name: string, signer: { certFile: string; keyFile: string }, extension: string) {
    const args =
      'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve ' +
      `-subj /CN=${name} -addext ${extension} -out ${name}.crt -keyout ${name}.key`;
    await succeed(
      run('openssl', [...args.split(' '), '-CA', signer.certFile, '-CAkey', signer.keyFile], { cwd }),
    );
    return { certFile: join(cwd, `${name}.crt`), keyFile: join(cwd, `${name}.key`) };
  }
  const intermediate = await issue('intermediate', await certificate(), 'basicConstraints=critical,CA:TRUE');
  return {
    intermediate,
    leaf: await issue('leaf', intermediate, 'subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:kubernetes'),
  };
}
