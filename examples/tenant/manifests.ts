// Prints the CRD and the rights: npx tsx examples/tenant/manifests.ts NAMESPACE | kubectl apply -f -
import { operatorRbac, statusSchema } from 'kube-inventory/operator';

const [namespace = 'tenant-operator'] = process.argv.slice(2);
const text = { type: 'string' };
const spec = {
  type: 'object',
  required: ['stages'],
  properties: {
    stages: { type: 'array', items: text, minItems: 1, 'x-kubernetes-list-type': 'set' },
    pods: { type: 'integer', default: 20 },
    parent: text,
    pullSecret: text,
  },
};
const status = { ...statusSchema, properties: { ...statusSchema.properties, pullSecret: text } };
const schema = { openAPIV3Schema: { type: 'object', required: ['spec'], properties: { spec, status } } };

const crd = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'tenants.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Cluster',
    names: { kind: 'Tenant', plural: 'tenants' },
    versions: [{ name: 'v1', served: true, storage: true, subresources: { status: {} }, schema }],
  },
};

const rbac = operatorRbac({
  name: 'tenant-operator',
  namespace,
  owners: ['tenants.example.com'],
  members: ['namespaces', 'resourcequotas', 'rolebindings.rbac.authorization.k8s.io'],
  patches: ['serviceaccounts'],
  binds: ['edit'],
  // A Namespace is deleted only once it is known to hold nothing of anyone else's.
  inspectNamespaces: true,
});

console.log(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [crd, ...rbac] }));
