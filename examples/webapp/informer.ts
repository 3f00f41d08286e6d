// The same operator, for a program that watches its owners itself.
// Run it with: npx tsx informer.ts LEDGER_NAMESPACE BACKUP_URL
import { CustomObjectsApi, KubeConfig, makeInformer, type KubernetesObject } from '@kubernetes/client-node';
import { connect } from 'kube-inventory';
import { createLoop, createReconciler } from 'kube-inventory/operator';
import { webApp } from './webapp.js';

const [ledgerNamespace = 'default', backupUrl = 'http://backup'] = process.argv.slice(2);
const kubeConfig = new KubeConfig();
kubeConfig.loadFromDefault();
const cluster = connect(kubeConfig);
const loop = createLoop(cluster, {
  reconcile: createReconciler(cluster, webApp(ledgerNamespace, backupUrl)),
});

const api = kubeConfig.makeApiClient(CustomObjectsApi);
const informer = makeInformer(kubeConfig, '/apis/example.com/v1/webapps', () =>
  api.listClusterCustomObject({ group: 'example.com', version: 'v1', plural: 'webapps' }),
);
// The items of the first list may not say what they are.
const enqueue = (owner: KubernetesObject) =>
  loop.enqueue({ ...owner, apiVersion: 'example.com/v1', kind: 'WebApp' });
informer.on('add', enqueue);
informer.on('update', enqueue);
informer.on('delete', enqueue);
informer.on('error', () => setTimeout(() => void informer.start(), 5000));
await informer.start();
await loop.stopped;
