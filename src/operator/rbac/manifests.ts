import { builtInResourceFor } from '../../kube/built-in-kinds.js';
import { groupBy } from '../../kube/read-many.js';
import { InputError } from '../../manifest/errors.js';
import { isDnsLabel, RBAC } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { checkOperatorName } from '../process/options.js';
import { rightsFor, type RbacOptions, type Right } from './rights.js';

const RESOURCE_LISTS = ['owners', 'members', 'reads', 'patches', 'tenantMembers'] as const;
const OPTIONS = [...RESOURCE_LISTS, 'name', 'namespace', 'binds', 'inspectNamespaces', 'watchNamespace'];

/** The manifests of an operator's ServiceAccount, and of the least rights that it needs. */
export function operatorRbac(options: RbacOptions): Manifest[] {
  checkRbacOptions(options);
  return rbacManifests(options, rightsFor(options));
}

export function rbacManifests(options: RbacOptions, rights: readonly Right[]): Manifest[] {
  const { name, namespace: home, watchNamespace = '' } = options;
  const namespaceOf = ({ where }: Right): string => ({ home, watched: watchNamespace, cluster: '' })[where];
  const roles = groupBy(rights, namespaceOf).flatMap((here): Manifest[] => {
    const namespace = namespaceOf(here[0]);
    const kind = namespace ? 'Role' : 'ClusterRole';
    const named = (): Pick<Manifest, 'metadata'> => ({ metadata: { name, ...(namespace && { namespace }) } });
    return [
      { apiVersion: `${RBAC}/v1`, kind, ...named(), rules: here.flatMap(rulesOf) },
      {
        apiVersion: `${RBAC}/v1`,
        kind: `${kind}Binding`,
        ...named(),
        roleRef: { apiGroup: RBAC, kind, name },
        subjects: [{ kind: 'ServiceAccount', name, namespace: home }],
      },
    ];
  });
  return [{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: home } }, ...roles];
}

/** One rule for each API group, since a rule grants each of its resources in each of its groups. */
function rulesOf({ resources, resourceNames, required, optional }: Right): object[] {
  const split = [...new Set(resources)].map((resource) => {
    const [plural, ...group] = resource.split('.');
    return { plural, group: group.join('.') };
  });
  return groupBy(split, ({ group }) => group).map((same) => ({
    apiGroups: [same[0].group],
    resources: same.map(({ plural }) => plural),
    ...(resourceNames && { resourceNames: [...resourceNames] }),
    verbs: [...required, ...optional],
  }));
}

/** RBAC takes any word for a resource, so a wrong one would show only as a 403 in production. */
function checkRbacOptions(options: RbacOptions): void {
  checkOperatorName(options.name, options.namespace);
  const { watchNamespace, owners } = options as Partial<RbacOptions>;
  const problems = [
    ...Object.keys(options).flatMap((key) =>
      OPTIONS.includes(key)
        ? []
        : `there is no option ${JSON.stringify(key)}: the options are ${OPTIONS.join(', ')}`,
    ),
    ...(owners?.length ? [] : ['owners must name at least one resource, such as "dbs.example.com"']),
    ...(watchNamespace === undefined || isDnsLabel(watchNamespace)
      ? []
      : ["watchNamespace must be a namespace's name"]),
    ...[...RESOURCE_LISTS, 'binds' as const].flatMap((list) => {
      const given: unknown = options[list] ?? [];
      if (!Array.isArray(given)) return `${list} must be a list`;
      return list === 'binds' ? [] : given.flatMap(resourceProblems).map((problem) => `${list}: ${problem}`);
    }),
  ];
  if (problems.length > 0) throw new InputError(problems);
}

function resourceProblems(resource: unknown): string[] {
  const text = typeof resource === 'string' ? resource : '';
  const meant = builtInResourceFor(text);
  if (meant && meant !== text) return [`write ${JSON.stringify(text)} as "${meant}"`];
  const fits =
    /^(\*|[a-z][a-z\d-]*)(\.\*|(\.[a-z\d-]+)*)$/.test(text) &&
    !/^[^.]+\.v\d+((alpha|beta)\d+)?(\.|$)/.test(text);
  return fits
    ? []
    : [`${JSON.stringify(resource)} is not a plural and its group, such as "deployments.apps"`];
}
