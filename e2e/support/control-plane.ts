import { generateKeyPairSync, randomInt, randomUUID } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { accessFrom, accessTo, type Access } from './access.js';
import { Admin } from './admin.js';
import { certificate } from './certificate.js';
import { serviceAccount } from './objects.js';
import { run, scratch, type Running } from './process.js';

export interface Plane extends Access {
  admin: Admin;
  /** Kills the API server, runs `whileDown`, and resolves when it is ready again at the same address. */
  restartApiServer(whileDown?: () => unknown): Promise<void>;
  /** Copies etcd's data. The function that it gives restores the copy, with etcd and the API server stopped. */
  backUpEtcd(): Promise<() => Promise<void>>;
  stop(): Promise<void>;
}

/** Below the range that the kernel hands to outgoing connections, one of which could take it meanwhile. */
export function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  return new Promise((done) => {
    const server = createServer().on('error', () => done(freePort()));
    server.listen(port, '127.0.0.1', () => server.close(() => done(port)));
  });
}

/** A control plane that something else started, and will stop. */
export function existingPlane(kubeconfig: string): Plane {
  const access = accessFrom(resolve(kubeconfig));
  return {
    ...access,
    admin: new Admin(access.kubeConfig),
    restartApiServer: () => Promise.reject(new Error('Only a control plane started here can be restarted.')),
    backUpEtcd: () => Promise.reject(new Error('Only a control plane started here can be backed up.')),
    stop: async () => {},
  };
}

const launch = (program: string, flags: Record<string, unknown>) =>
  run(
    program,
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
  );

async function untilReady(servers: Running[], isReady: () => Promise<unknown>) {
  const deadline = Date.now() + 180_000;
  while (!(await isReady().catch(() => false))) {
    const failed = Date.now() > deadline ? servers.at(-1) : servers.find((it) => it.child.exitCode !== null);
    if (failed) throw new Error(`The control plane did not start:\n${failed.output.stderr.slice(-3000)}`);
    await sleep(100);
  }
}

/** Starts etcd, an API server and a controller manager on loopback, unless E2E_KUBECONFIG names a cluster. */
export async function startControlPlane(): Promise<Plane> {
  if (process.env.E2E_KUBECONFIG) return existingPlane(process.env.E2E_KUBECONFIG);

  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const folder = scratch({
    tokens: `${token},admin,1,"system:masters"\n`,
    'accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
  });
  const accountsKey = join(folder, 'accounts.key');
  const { certFile, keyFile } = await certificate();
  const [etcdUrl, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const { kubeconfig } = accessTo({ server, caFile: certFile, skipTLSVerify: false }, { token });
  const plane = existingPlane(kubeconfig);

  const data = join(folder, 'etcd');
  const startEtcd = () =>
    launch('etcd', {
      'data-dir': data,
      'unsafe-no-fsync': true,
      'log-level': 'error',
      'listen-client-urls': etcdUrl,
      'advertise-client-urls': etcdUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    });
  const servers = [startEtcd()];
  const stop = async () => void (await Promise.all(servers.map((running) => running.kill())));

  async function startApiServer() {
    servers[1] = launch('kube-apiserver', {
      'etcd-servers': etcdUrl,
      'tls-cert-file': certFile,
      'tls-private-key-file': keyFile,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'token-auth-file': join(folder, 'tokens'),
      'authorization-mode': 'RBAC',
      'allow-privileged': true,
      'service-account-key-file': accountsKey,
      'service-account-signing-key-file': accountsKey,
      'service-account-issuer': server,
      // Without these two, a webhook or an APIService has the server dial addresses off this machine.
      'service-cluster-ip-range': '127.96.0.0/16',
      'enable-aggregator-routing': true,
    });
    await untilReady(servers, async () => (await plane.admin.request('GET', '/readyz')).status === 200);
  }

  try {
    await startApiServer();
    servers[2] = launch('kube-controller-manager', {
      kubeconfig,
      'leader-elect': false,
      'secure-port': 0,
      'service-account-private-key-file': accountsKey,
      'root-ca-file': certFile,
      'kube-api-qps': 500,
      'kube-api-burst': 1000,
    });
    await untilReady(servers, () => plane.admin.get(serviceAccount('default', 'default')));
  } catch (error) {
    await stop();
    throw error;
  }

  async function restartApiServer(whileDown?: () => unknown) {
    await servers[1].kill();
    try {
      await whileDown?.();
    } finally {
      await startApiServer();
    }
  }

  const withEtcdStopped = (work: () => void) =>
    restartApiServer(async () => {
      await servers[0].kill('SIGTERM');
      work();
      servers[0] = startEtcd();
    });
  async function backUpEtcd() {
    const backup = scratch();
    await withEtcdStopped(() => cpSync(data, backup, { recursive: true }));
    return () =>
      withEtcdStopped(() => {
        rmSync(data, { recursive: true });
        cpSync(backup, data, { recursive: true });
      });
  }
  return { ...plane, restartApiServer, backUpEtcd, stop };
}
