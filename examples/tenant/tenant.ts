// A cluster-scoped Tenant gets a Namespace for each of its stages, with a quota, a team that may edit it,
// and a pull secret on its default account. A Tenant with a parent has the parent's pull secret.
import {
  Stalled,
  Waiting,
  type Condition,
  type Owner,
  type ReconcilerOptions,
} from 'kube-inventory/operator';

export type Tenant = Owner & {
  spec: { stages: string[]; pods: number; parent?: string; pullSecret?: string };
  status?: { conditions?: Condition[]; pullSecret?: string };
};

export const tenantType = { apiVersion: 'example.com/v1', kind: 'Tenant' };

const rbac = 'rbac.authorization.k8s.io';

const isReady = ({ metadata, status }: Tenant) =>
  status?.conditions?.some(
    (one) => one.type === 'Ready' && one.status === 'True' && one.observedGeneration === metadata.generation,
  );

export const tenant = (ledgerNamespace: string): ReconcilerOptions<Tenant, { pullSecret: string }> => ({
  ledgerNamespace,

  async render({ metadata: { name }, spec }, { read }) {
    if (spec.parent === name)
      throw new Stalled('a Tenant cannot be its own parent', { reason: 'InvalidSpec' });
    const parent = spec.parent ? await read<Tenant>({ ...tenantType, name: spec.parent }) : undefined;
    if (spec.parent && !(parent && isReady(parent)))
      throw new Waiting(`its parent ${spec.parent} is not ready`, { reason: 'NoParent' });
    const pullSecret = spec.pullSecret ?? parent?.status?.pullSecret ?? 'registry';

    const objects = spec.stages.flatMap((stage) => {
      const namespace = `${name}-${stage}`;
      return [
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
        {
          apiVersion: 'v1',
          kind: 'ResourceQuota',
          metadata: { name: 'tenant', namespace },
          spec: { hard: { pods: String(spec.pods) } },
        },
        {
          apiVersion: `${rbac}/v1`,
          kind: 'RoleBinding',
          metadata: { name: 'tenant', namespace },
          roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'edit' },
          subjects: [{ apiGroup: rbac, kind: 'Group', name: `tenant:${name}` }],
        },
        {
          apiVersion: 'v1',
          kind: 'ServiceAccount',
          // Kubernetes makes this account, so only the one field is ours.
          metadata: { name: 'default', namespace, annotations: { 'kube-inventory.dev/patch': 'true' } },
          imagePullSecrets: [{ name: pullSecret }],
        },
      ];
    });
    return { objects, state: { pullSecret } };
  },

  status: ({ owner, state }) => ({ fields: { pullSecret: state?.pullSecret ?? owner.status?.pullSecret } }),
  statusReadsMembers: false,
});
