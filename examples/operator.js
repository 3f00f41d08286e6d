// Gives each Namespace with a "team" label a quota, and a ClusterRole that lets the team see it.
// Run it with: node examples/operator.js LEDGER_NAMESPACE
import { KubeConfig } from '@kubernetes/client-node';
import { connect } from 'kube-inventory';
import { createReconciler, runController } from 'kube-inventory/operator';

const kubeConfig = new KubeConfig();
kubeConfig.loadFromDefault();
const cluster = connect(kubeConfig);

const reconcile = createReconciler(cluster, {
  ledgerNamespace: process.argv[2],
  render: ({ metadata: { name, labels } }) => [
    { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'team' }, spec: { hard: { pods: '20' } } },
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `see-${name}`, labels: { team: labels.team } },
      rules: [{ apiGroups: [''], resources: ['namespaces'], resourceNames: [name], verbs: ['get'] }],
    },
  ],
  onStatus: ({ owner, conditions: [ready] }) => console.log(owner.metadata.name, ready.reason, ready.message),
});

const stop = new AbortController();
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
const { signal } = stop;
await runController(cluster, { apiVersion: 'v1', kind: 'Namespace', selector: 'team', reconcile, signal });
