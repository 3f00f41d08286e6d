import { readFileSync } from 'node:fs';
import { commandPath, type Access } from '../support/access.js';
import { Admin, type Json } from '../support/admin.js';
import { manifestFile, toYaml } from '../support/objects.js';
import { scratch, scratchFile, succeed } from '../support/process.js';
import { helmProgram } from '../support/tools.js';
import { concurrently } from './measure.js';

export const steps = ['create', 'unchanged', 'prune', 'delete'] as const;
export type Step = (typeof steps)[number];

export interface Work {
  namespace: string;
  all: Json[];
  /** The leading objects, which stay at the prune. */
  kept: Json[];
}

/** Prepares its input, untimed, and gives the steps to time. */
export type Contender = (
  access: Access,
  work: Work,
) => Partial<Record<Step, () => Promise<unknown>>> & { peakBytes?: () => number };

/** A build of the command. */
export const commandAt =
  (path: string): Contender =>
  (access, { namespace, all, kept }) => {
    const peak = scratchFile('peak', '');
    const probe = scratchFile(
      'probe.cjs',
      `process.on('exit', () => require('fs').writeFileSync(process.env.PEAK, '' + process.resourceUsage().maxRSS))`,
    );
    const env = { PEAK: peak, NODE_OPTIONS: `--require ${JSON.stringify(probe)}` };
    const command =
      (verb: string, ...args: string[]) =>
      () =>
        succeed(
          access.run(process.execPath, [path, verb, 'bench', '-n', namespace, '--timeout', '30m', ...args], {
            env,
          }),
        );
    const applyAll = command('apply', '-f', manifestFile(all));
    return {
      create: applyAll,
      unchanged: applyAll,
      prune: command('apply', '-f', manifestFile(kept)),
      delete: command('delete'),
      peakBytes: () => Number(readFileSync(peak, 'utf8')) * 1024,
    };
  };

export const ours = commandAt(commandPath);

export const helm: Contender = (access, { namespace, all, kept }) => {
  const program = helmProgram(4);
  const chartOf = (objects: Json[]) =>
    scratch({
      'Chart.yaml': 'apiVersion: v2\nname: bench\nversion: 1.0.0\n',
      'templates/all.yaml': toYaml(objects),
    });
  const flags = ['-n', namespace, '--qps', '1000', '--burst-limit', '2000'];
  const command =
    (verb: string, ...args: string[]) =>
    () =>
      succeed(access.run(program, [verb, 'bench', ...args, ...flags]));
  const chart = chartOf(all);
  return {
    create: command('install', chart),
    unchanged: command('upgrade', chart),
    prune: command('upgrade', chartOf(kept)),
    delete: command('uninstall'),
  };
};

export const kubectl: Contender = (access, { namespace, all }) => {
  const args = ['apply', '--server-side', '--prune', '--applyset=bench', '-n', namespace];
  const file = manifestFile(all);
  const apply = () => succeed(access.kubectl([...args, '-f', file], { env: { KUBECTL_APPLYSET: 'true' } }));
  return { create: apply, unchanged: apply };
};

/** Only the requests that no tool can do without. */
export const floor: Contender = (access, { all, kept }) => {
  const admin = new Admin(access.kubeConfig);
  const oneOfEachKind = [...new Map(all.map((object) => [object.kind, object])).values()];
  const [dropped, remove] = [all.slice(kept.length), (object: Json) => admin.delete(object)];
  return {
    create: () => concurrently(all, (object) => admin.apply(object)),
    unchanged: () => concurrently(oneOfEachKind, (object) => admin.listMetadata(object)),
    prune: () => concurrently(dropped, remove),
    delete: () => concurrently(kept, remove),
  };
};
