// Run it with: npx tsx examples/webapp/operator.ts LEDGER_NAMESPACE BACKUP_URL
import { connect } from 'kube-inventory';
import { createReconciler, runController } from 'kube-inventory/operator';
import { webApp } from './webapp.js';

const [ledgerNamespace = 'default', backupUrl = 'http://backup'] = process.argv.slice(2);
const cluster = connect();
const reconcile = createReconciler(cluster, webApp(ledgerNamespace, backupUrl));
await runController(cluster, { apiVersion: 'example.com/v1', kind: 'WebApp', reconcile });
