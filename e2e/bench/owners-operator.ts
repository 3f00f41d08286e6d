// The operator that owners.ts measures. It prints its figures when it starts, and on each SIGUSR2.
import { KubeConfig } from '@kubernetes/client-node';
import { connect } from 'kube-inventory';
import { createReconciler, runController } from 'kube-inventory/operator';

const [apiVersion, ledgerNamespace, intervalMs] = process.argv.slice(2);
const applied = new Set();
let [steps, renderMs] = [0, 0];

/** Ten members of kinds that no built-in controller acts on, so that 50,000 are quick to create. */
function render({ metadata: { name } }) {
  const startedAt = performance.now();
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
  const members = [0, 1].flatMap((copy) =>
    [
      { apiVersion: 'v1', kind: 'ConfigMap', data: { key: 'value' } },
      { apiVersion: 'v1', kind: 'Secret', stringData: { password: 'correct-horse' } },
      { apiVersion: 'v1', kind: 'ServiceAccount' },
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', rules },
      { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', spec: { policyTypes: ['Ingress'] } },
    ].map((member) => ({ ...member, metadata: { name: `${name}-${copy}` } })),
  );
  renderMs += performance.now() - startedAt;
  return members;
}

function printFigures() {
  const { user, system } = process.cpuUsage();
  const memory = { bytes: process.memoryUsage.rss(), peakBytes: process.resourceUsage().maxRSS * 1024 };
  console.log(
    JSON.stringify({ applied: applied.size, steps, renderMs, cpuMs: (user + system) / 1000, ...memory }),
  );
}
process.on('SIGUSR2', printFigures);
printFigures();

const kubeConfig = new KubeConfig();
kubeConfig.loadFromDefault();
const cluster = connect(kubeConfig);
await runController(cluster, {
  apiVersion,
  kind: 'Widget',
  reconcile: createReconciler(cluster, {
    ledgerNamespace,
    render,
    settings: () => ({ intervalMs: Number(intervalMs) }),
  }),
  onEvent: (event) => {
    if (event.type !== 'step') return;
    steps++;
    if (event.outcome.conditions?.[0]?.reason === 'Applied') applied.add(event.owner.uid);
    if (event.outcome.error) console.error(event.outcome.error.message);
  },
});
