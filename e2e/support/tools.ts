import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { delimiter, join } from 'node:path';
import { root } from './process.js';

// Each with arguments that print its version, since a name on PATH may be a wrapper that does not work.
const servers = { etcd: '--version', 'kube-apiserver': '--version', 'kube-controller-manager': '--version' };
const clients = { kubectl: 'version --client', helm: 'version', kustomize: 'version', openssl: 'version' };

function versionOf(program: string, args: string): string | undefined {
  const env = { ...process.env, KUBECONFIG: devNull };
  const { status, stdout } = spawnSync(program, args.split(' '), { env, encoding: 'utf8', timeout: 60_000 });
  return status === 0 ? stdout : undefined;
}

/** Installs packages from conda-forge into `.tools/NAME`, once, and gives the folder of their programs. */
function install(name: string, packages: string[], alternative: string): string {
  const prefix = join(root, '.tools', name);
  const stamp = join(prefix, 'installed');
  if (existsSync(stamp)) return join(prefix, 'bin');

  const args = ['create', '-q', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
  const installer = ['micromamba', 'mamba', 'conda'].find((program) => versionOf(program, '--version'));
  if (!installer) {
    throw new Error(
      `Install micromamba (https://mamba.readthedocs.io), mamba or conda and run this again, to fetch ` +
        `${packages.join(', ')} from conda-forge into .tools/.\nOr ${alternative}.`,
    );
  }
  console.error(`Installing ${packages.join(', ')} from conda-forge into .tools/${name}`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(join(root, '.tools'), { recursive: true });
  const { status } = spawnSync(installer, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) throw new Error(`This failed: ${installer} ${args.join(' ')}`);
  writeFileSync(stamp, packages.join('\n'));
  return join(prefix, 'bin');
}

/** Leaves working servers and clients on PATH, and the user's own cluster out of reach. */
export function prepareTools() {
  const { KUBE_VERSION, E2E_KUBECONFIG } = process.env;
  process.env.KUBECONFIG = devNull;
  delete process.env.KUBERNETES_SERVICE_HOST;
  delete process.env.KUBEBUILDER_ASSETS;

  const needed = Object.entries({ ...(E2E_KUBECONFIG ? {} : servers), ...clients });
  if (!KUBE_VERSION && needed.every(([program, args]) => versionOf(program, args))) return;

  const version = KUBE_VERSION || '1.34';
  const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
  const programs = needed.map(([program]) => program).join(', ');
  const bin = install(
    `kubernetes-${version}`,
    [...packages, 'kubernetes-helm=4', 'kustomize', 'openssl'],
    `${KUBE_VERSION ? 'unset KUBE_VERSION and ' : ''}put ${programs} on PATH. ` +
      'With E2E_KUBECONFIG set to a disposable cluster, the servers are not needed',
  );
  process.env.PATH = bin + delimiter + process.env.PATH;
}

/** The Helm program of that major version. */
export function helmProgram(major: 3 | 4): string {
  const onPath = ['helm', `helm${major}`].find((name) =>
    versionOf(name, 'version --short')?.startsWith(`v${major}.`),
  );
  const alternative = `put Helm ${major} on PATH as helm${major}`;
  return onPath ?? join(install(`helm-${major}`, [`kubernetes-helm=${major}`], alternative), 'helm');
}

/** A kubectl of 1.34 or later. When kubectl 1.29 creates an object, it sends a null as it is. */
export function recentKubectl(): string {
  const minor = Number(/v1\.(\d+)/.exec(versionOf('kubectl', clients.kubectl) ?? '')?.[1]);
  return minor >= 34
    ? 'kubectl'
    : join(install('kubectl-1.34', ['kubernetes-client=1.34'], 'put kubectl 1.34 on PATH'), 'kubectl');
}

/** A shell that the completion scripts are tested in. */
export function shellProgram(name: 'zsh' | 'fish'): string {
  return versionOf(name, '--version')
    ? name
    : join(install('shells', ['zsh', 'fish'], 'put zsh and fish on PATH'), name);
}

/** The `flux` command, whose CRDs the migration tests install. */
export function fluxProgram(): string {
  return versionOf('flux', '--version')
    ? 'flux'
    : join(install('flux', ['flux=2'], 'put flux on PATH'), 'flux');
}

/** The program whose `registry serve` is an OCI registry. */
export function craneProgram(): string {
  return versionOf('crane', 'version')
    ? 'crane'
    : join(install('crane', ['crane'], 'put crane on PATH'), 'crane');
}
