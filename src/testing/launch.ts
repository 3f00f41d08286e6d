import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { reservePort } from './ports.js';
import type { ServerPrograms } from './programs.js';
import { ServerProcess } from './server.js';
import { tetheredFolder } from './tether.js';

const START_MS = 180_000;

export interface Launched {
  /** An administrator's. */
  kubeconfig: string;
  /** Writes a kubeconfig for this token, and gives its path. */
  kubeconfigFor: (token: string, namespace?: string) => string;
  /** Kills the API server, runs `whileDown`, and resolves when it is ready again at the same address. */
  restartApiServer: (whileDown?: () => unknown) => Promise<void>;
  /** The same, and etcd too is down while `whileDown` works on its data folder. */
  restartEtcd: (whileDown: (data: string) => void) => Promise<void>;
  stop: () => Promise<void>;
}

/** Starts etcd, an API server and, if there is one, a controller manager, all on loopback. */
export async function launchServers(programs: ServerPrograms): Promise<Launched> {
  const { path: folder, remove } = tetheredFolder();
  const write = (name: string, text: string | Buffer): string => {
    writeFileSync(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  const ports = new AbortController();
  const loopback = async (scheme: string): Promise<string> =>
    `${scheme}://127.0.0.1:${await reservePort(ports.signal)}`;
  const [etcdUrl, peerUrl, url] = [await loopback('http'), await loopback('http'), await loopback('https')];

  // The API server writes this certificate, with its CA, when it first starts.
  const caFile = join(folder, 'apiserver.crt');
  const kubeconfigFor = (token: string, namespace?: string): string =>
    write(`kubeconfig-${randomUUID()}`, kubeconfigText(url, caFile, token, namespace));
  const token = randomUUID();
  const kubeconfig = kubeconfigFor(token);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const accountsKey = write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));

  const servers = new Set<ServerProcess>();
  const stop = async (): Promise<void> => {
    await Promise.all([...servers].map((server) => server.kill()));
    ports.abort();
    remove();
  };
  async function start(server: ServerProcess, readyPath: string): Promise<ServerProcess> {
    servers.add(server);
    const deadline = performance.now() + START_MS;
    while (!(await answers(url + readyPath, caFile, token).catch(() => false))) {
      const failed = performance.now() > deadline ? server : [...servers].find(({ ended }) => ended);
      if (failed) throw new Error(`${failed.name} did not start:\n${failed.lastOutput()}`);
      await sleep(100);
    }
    return server;
  }

  const etcdFlags = {
    'data-dir': join(folder, 'etcd'),
    'unsafe-no-fsync': true,
    'log-level': 'error',
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
  };
  const apiServerFlags = {
    'etcd-servers': etcdUrl,
    'cert-dir': folder,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': new URL(url).port,
    'endpoint-reconciler-type': 'none',
    'token-auth-file': write('tokens', `${token},admin,1,"system:masters"\n`),
    'authorization-mode': 'RBAC',
    'allow-privileged': true,
    'service-account-key-file': accountsKey,
    'service-account-signing-key-file': accountsKey,
    'service-account-issuer': url,
    // Without these two, a webhook or an APIService has the server dial addresses off this machine.
    'service-cluster-ip-range': '127.96.0.0/16',
    'enable-aggregator-routing': true,
    // It would refuse every pod, for want of the default account that a controller makes.
    ...(!programs.controllerManager && { 'disable-admission-plugins': 'ServiceAccount' }),
  };
  const controllerManagerFlags = {
    kubeconfig,
    'leader-elect': false,
    'secure-port': 0,
    'service-account-private-key-file': accountsKey,
    'root-ca-file': caFile,
    'kube-api-qps': 500,
    'kube-api-burst': 1000,
    // It creates this folder, by default under /usr.
    'flex-volume-plugin-dir': join(folder, 'volume-plugins'),
  };
  const startApiServer = (): Promise<ServerProcess> =>
    start(new ServerProcess(programs.apiServer, folder, apiServerFlags), '/readyz');

  let etcd = new ServerProcess(programs.etcd, folder, etcdFlags);
  let apiServer: ServerProcess;
  try {
    servers.add(etcd);
    apiServer = await startApiServer();
    if (programs.controllerManager) {
      const manager = new ServerProcess(programs.controllerManager, folder, controllerManagerFlags);
      await start(manager, '/api/v1/namespaces/default/serviceaccounts/default');
    }
  } catch (error) {
    await stop();
    throw error;
  }

  async function restartApiServer(whileDown?: () => unknown): Promise<void> {
    await apiServer.kill();
    servers.delete(apiServer);
    try {
      await whileDown?.();
    } finally {
      apiServer = await startApiServer();
    }
  }
  const restartEtcd: Launched['restartEtcd'] = (whileDown) =>
    restartApiServer(async () => {
      await etcd.kill('SIGTERM');
      servers.delete(etcd);
      whileDown(etcdFlags['data-dir']);
      servers.add((etcd = new ServerProcess(programs.etcd, folder, etcdFlags)));
    });
  return { kubeconfig, kubeconfigFor, restartApiServer, restartEtcd, stop };
}

function answers(url: string, caFile: string, token: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${token}` };
    const options = { ca: readFileSync(caFile), headers, agent: false, signal: AbortSignal.timeout(10_000) };
    get(url, options, (response) => resolve(response.resume().statusCode === 200)).on('error', reject);
  });
}

const kubeconfigText = (server: string, caFile: string, token: string, namespace?: string): string =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name: 'test', user: { token } }],
  });
