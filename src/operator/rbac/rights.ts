// What an operator needs of RBAC. `operatorRbac` grants it, and the docs' table is checked against it.

/** Kinds are named by their resource, as `kubectl get` takes it: `secrets`, `deployments.apps`. */
export interface RbacOptions {
  /** Of the ServiceAccount, and of its roles and bindings. */
  name: string;
  /** The operator's own, which holds its ledgers and its Lease. */
  namespace: string;
  owners: readonly string[];
  /** What `render` returns, hooks included. */
  members?: readonly string[];
  /** What the context's `read` and `list` ask for. */
  reads?: readonly string[];
  /** What `render` returns only with the annotation `kube-inventory.dev/patch`. */
  patches?: readonly string[];
  /** What is applied only as a tenant's account, with the setting `serviceAccountName`. */
  tenantMembers?: readonly string[];
  /** The names of the ClusterRoles that RoleBindings among the members refer to. */
  binds?: readonly string[];
  /**
   * Lets it see that a member Namespace holds nothing of anyone else's, without which that is not deleted.
   * This is `list` on every kind, and so reads every Secret.
   */
  inspectNamespaces?: boolean;
  /** For controllers with the option `namespace`: the rights on owners and members hold only in this one. */
  watchNamespace?: string;
}

export interface Right {
  /** As the docs name it. */
  on: string;
  /** `home` is the operator's namespace. `watched` is the whole cluster, or `watchNamespace`. */
  where: 'home' | 'watched' | 'cluster';
  resources: readonly string[];
  resourceNames?: readonly string[];
  required: readonly string[];
  /** An operator works without these, and the docs say at what cost. */
  optional: readonly string[];
}

/** The kinds whose pods or Events say why they are not ready. */
const EXPLAINED =
  /^((deployments|statefulsets|daemonsets|replicasets)\.apps|jobs\.batch|replicationcontrollers|pods|services|persistentvolumeclaims)$/;

export function rightsFor(options: RbacOptions): Right[] {
  const { owners, members = [], reads = [], patches = [], tenantMembers = [], binds = [] } = options;
  const when = (needed: boolean | undefined, resource: string): string[] => (needed ? [resource] : []);
  const explained = members.some((resource) => EXPLAINED.test(resource));
  const impersonates = tenantMembers.length > 0;
  const right = (
    on: string,
    where: Right['where'],
    resources: readonly string[],
    required: string,
    optional: string,
  ): Right => ({
    on,
    where,
    resources,
    required: required.match(/\w+/g) ?? [],
    optional: optional.match(/\w+/g) ?? [],
  });

  const statuses = owners.map((resource) => resource.replace(/\.|$/, '/status$&'));
  const related = [...when(explained, 'pods'), ...when(explained, 'events')];
  return [
    right('owners', 'watched', owners, 'get list watch patch', ''),
    right('their status', 'watched', statuses, 'patch', ''),
    right('members', 'watched', members, 'get create patch delete', 'list watch'),
    right('reads', 'watched', reads, 'get list', 'watch'),
    right('patches', 'watched', patches, 'get patch', 'list watch'),
    right('tenantMembers', 'watched', tenantMembers, 'get patch delete', 'list watch'),
    right(
      'ServiceAccounts',
      'watched',
      when(impersonates, 'serviceaccounts'),
      'get impersonate',
      'list watch',
    ),
    {
      ...right(
        'binds',
        'watched',
        when(binds.length > 0, 'clusterroles.rbac.authorization.k8s.io'),
        'bind',
        '',
      ),
      resourceNames: binds,
    },
    right('every kind', 'cluster', when(options.inspectNamespaces, '*.*'), 'list', ''),
    right('its own ConfigMaps', 'home', ['configmaps'], 'get list create update delete', 'watch'),
    right('its own Secrets', 'home', ['secrets'], 'get create update delete', 'list watch'),
    right('its own Leases', 'home', ['leases.coordination.k8s.io'], 'get create update', ''),
    right('Events', 'watched', ['events'], 'create', 'patch'),
    // The Event about an orphaned ledger is beside it.
    right('Events', 'home', when(options.watchNamespace !== undefined, 'events'), 'create', 'patch'),
    right('Namespaces', 'watched', ['namespaces'], '', 'get'),
    right(
      'Pods, ReplicaSets, Events',
      'watched',
      [...related, ...when(members.includes('deployments.apps'), 'replicasets.apps')],
      '',
      'list',
    ),
    right(
      'StorageClasses',
      'watched',
      when(
        members.includes('persistentvolumeclaims') && !options.watchNamespace,
        'storageclasses.storage.k8s.io',
      ),
      '',
      'get',
    ),
  ].filter(({ resources }) => resources.length > 0);
}
