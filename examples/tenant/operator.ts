// Run it with: npx tsx examples/tenant/operator.ts NAMESPACE
import { connect } from 'kube-inventory';
import { createReconciler, runOperator } from 'kube-inventory/operator';
import { tenant, tenantType } from './tenant.js';

const [namespace = 'tenant-operator'] = process.argv.slice(2);
const cluster = connect();
const controllers = [{ ...tenantType, reconcile: createReconciler(cluster, tenant(namespace)) }];
await runOperator(cluster, { name: 'tenant-operator', namespace, controllers });
