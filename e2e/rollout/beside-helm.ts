// Runs one chart under Helm and under an inventory, each in a namespace of its own.
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { startKubelet } from '../support/kubelet.js';
import { run, scratchFile, succeed } from '../support/process.js';

const KINDS = [
  ['batch/v1', 'Job'],
  ['v1', 'Pod'],
  ['v1', 'ConfigMap'],
  ['v1', 'Secret'],
  ['v1', 'ServiceAccount'],
];

/** For each tool: the hook Jobs and Pods that ran in the install, the upgrade and the delete, and the objects left. */
export async function runBesideHelm(plane: Plane, chart: string, values: string[], upgrade: string[]) {
  const helm = (...args: string[]) => succeed(run('helm', ['--kubeconfig', plane.kubeconfig, ...args]));
  const apply = async (ns: string, more: string[]) => {
    const { stdout } = await helm('template', 'web', chart, '-n', ns, ...values, ...more);
    await succeed(plane.inventory(['apply', 'web', '-n', ns, '-f', scratchFile('chart.yaml', stdout)]));
  };
  const withHelm = (ns: string) => [
    () => helm('install', 'web', chart, '-n', ns, ...values),
    () => helm('upgrade', 'web', chart, '-n', ns, ...values, ...upgrade),
    () => helm('uninstall', 'web', '-n', ns),
  ];
  const withInventory = (ns: string) => [
    () => apply(ns, []),
    () => apply(ns, upgrade),
    () => succeed(plane.inventory(['delete', 'web', '-n', ns])),
  ];

  const [theirs, ours] = await Promise.all(
    [withHelm, withInventory].map(async (stepsIn) => {
      const namespace = await plane.admin.namespace();
      const kubelet = await startKubelet(plane, { namespace });
      const ran: string[][] = [];
      try {
        for (const step of stepsIn(namespace)) {
          await step();
          ran.push(
            kubelet.started
              .splice(0)
              .flatMap(({ name, pod }) => (pod.spec.restartPolicy === 'Always' ? [] : name)),
          );
        }
      } finally {
        await kubelet.stop();
      }
      const all: Json[] = (
        await Promise.all(KINDS.map(([apiVersion, kind]) => plane.admin.list(apiVersion, kind, namespace)))
      ).flat();
      const left = all.filter(
        ({ metadata }) =>
          !metadata.ownerReferences && !['default', 'kube-root-ca.crt'].includes(metadata.name),
      );
      return { ran, left: left.map(({ kind, metadata }) => `${kind} ${metadata.name}`) };
    }),
  );
  return { helm: theirs, inventory: ours };
}
