// What `npm run manifests` writes to crd.yaml and rbac.yaml.
import { operatorRbac, statusSchema } from 'kube-inventory/operator';

const spec = { type: 'object', required: ['image'], properties: { image: { type: 'string' } } };
const status = { ...statusSchema, properties: { ...statusSchema.properties, url: { type: 'string' } } };
const ready = '.status.conditions[?(@.type=="Ready")]';

export const crd = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'webapps.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'WebApp', plural: 'webapps' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns: [
          { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
          { name: 'Message', type: 'string', jsonPath: `${ready}.message` },
        ],
        schema: { openAPIV3Schema: { type: 'object', required: ['spec'], properties: { spec, status } } },
      },
    ],
  },
};

export const rbac = operatorRbac({
  name: 'webapp-operator',
  namespace: 'webapp-operator',
  owners: ['webapps.example.com'],
  members: ['secrets', 'services', 'statefulsets.apps', 'deployments.apps', 'jobs.batch'],
});
