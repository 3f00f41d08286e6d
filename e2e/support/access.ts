import { join } from 'node:path';
import { KubeConfig, type Cluster, type User } from '@kubernetes/client-node';
import { root, run, scratch, scratchFile, type RunOptions } from './process.js';

export const commandPath = join(root, 'dist/bin/inventory.js');

/** One way into a cluster, as one user. */
export type Access = ReturnType<typeof accessFrom>;

export function accessFrom(kubeconfig: string) {
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromFile(kubeconfig);
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: scratch() };
  const runHere = (program: string, args: string[], options: RunOptions = {}) =>
    run(program, args, { ...options, env: { ...env, ...options.env } });
  return {
    /** The file. */
    kubeconfig,
    kubeConfig,
    run: runHere,
    kubectl: (args: string[], options?: RunOptions) => runHere('kubectl', args, options),
    inventory: (args: string[], options?: RunOptions) =>
      runHere(process.execPath, [commandPath, ...args], options),
  };
}

export function accessTo(cluster: Omit<Cluster, 'name'>, user: Omit<User, 'name'>): Access {
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ ...cluster, name: 'test' }, { ...user, name: 'test' });
  return accessFrom(scratchFile('kubeconfig', config.exportConfig()));
}
