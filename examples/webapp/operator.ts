// Run it with: npx tsx operator.ts NAMESPACE BACKUP_URL [HOST:PORT]
import { connect } from 'kube-inventory';
import { createReconciler, runOperator } from 'kube-inventory/operator';
import { webApp } from './webapp.js';

const [namespace = 'default', backupUrl = 'http://backup', listen] = process.argv.slice(2);
const cluster = connect();
const reconcile = createReconciler(cluster, webApp(namespace, backupUrl));
const controllers = [{ apiVersion: 'example.com/v1', kind: 'WebApp', reconcile }];
await runOperator(cluster, { name: 'webapp-operator', namespace, listen, controllers });
