// Installs a chart for each App, with the App's spec as its values.
// Run it with: node examples/helm/operator.js LEDGER_NAMESPACE CHART
import { connect } from 'kube-inventory';
import { renderChart } from 'kube-inventory/helm';
import { createReconciler, runOperator } from 'kube-inventory/operator';

const [namespace, chart] = process.argv.slice(2);
const cluster = connect();

const reconcile = createReconciler(cluster, {
  ledgerNamespace: namespace,
  render: (app, context) => renderChart(context, { chart, values: app.spec }),
});

await runOperator(cluster, {
  name: 'app-operator',
  namespace,
  controllers: [{ apiVersion: 'charts.example.com/v1', kind: 'App', reconcile }],
});
