import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { operatorRbac } from '../../src/operator/index.js';
import { rightsFor } from '../../src/operator/rbac/rights.js';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const db = { name: 'db-operator', namespace: 'ops', owners: ['dbs.example.com'] };

/** Each verb that the bindings among these manifests grant, as "where verb resource.group". */
function grantsOf(manifests) {
  const isBound = ({ kind, metadata }) =>
    manifests.some(({ roleRef }) => roleRef?.kind === kind && roleRef.name === metadata.name);
  const grants = manifests
    .filter(isBound)
    .flatMap(({ metadata: { namespace = 'cluster' }, rules }) =>
      rules.flatMap(({ apiGroups, resources, verbs }) =>
        apiGroups.flatMap((group) =>
          resources.flatMap((resource) => verbs.map((verb) => `${namespace} ${verb} ${resource}.${group}`)),
        ),
      ),
    );
  return [...new Set(grants)].sort();
}

test('deploy/1-rbac.yaml grants what operatorRbac gives an operator whose tenants may apply any kind', () => {
  const given = grantsOf(
    operatorRbac({
      name: 'kube-inventory',
      namespace: 'kube-inventory',
      owners: ['bundles.kube-inventory.dev'],
      tenantMembers: ['*.*'],
    }),
  );
  expect(grantsOf(loadAll(read('deploy/1-rbac.yaml')))).toEqual(given);
});

test("the docs' table has each right, and says which are optional", () => {
  const some = ['deployments.apps', 'persistentvolumeclaims'];
  const lists = { members: some, reads: some, patches: some, tenantMembers: some, binds: some };
  const rights = rightsFor({ ...db, ...lists, inspectNamespaces: true });
  const [, section] = read('docs/reference/operator.md').split(/^#+ Rights$/m);
  const rows = section
    .match(/(^\|.*\n)+/m)[0]
    .trim()
    .split('\n')
    .slice(2);
  const documented = rows.map((row) => {
    const [, on, required, optional] = row
      .replaceAll('`', '')
      .split('|')
      .map((cell) => cell.trim());
    return { on, required: required.match(/\w+/g) ?? [], optional: optional.match(/\w+/g) ?? [] };
  });
  expect(documented).toEqual(rights.map(({ on, required, optional }) => ({ on, required, optional })));
});

test('what is only read is not written, and ledgers and Secrets are written only at home', () => {
  const grants = grantsOf(operatorRbac({ ...db, members: ['statefulsets.apps'], reads: ['secrets'] }));
  expect(grants.filter((grant) => /^cluster .* (secrets|configmaps|leases|\*)\./.test(grant))).toEqual([
    'cluster get secrets.',
    'cluster list secrets.',
    'cluster watch secrets.',
  ]);
  expect(grants.filter((grant) => /impersonate|bind|escalate/.test(grant))).toEqual([]);
});

test('an operator of its own namespace alone gets one Role', () => {
  const manifests = operatorRbac({ ...db, members: ['persistentvolumeclaims'], watchNamespace: 'ops' });
  expect(manifests.map(({ kind }) => kind)).toEqual(['ServiceAccount', 'Role', 'RoleBinding']);
});

test.each([
  [{ members: ['deployments'] }, 'write "deployments" as "deployments.apps"'],
  [{ reads: ['Secret'] }, 'write "Secret" as "secrets"'],
  [{ owners: ['Db'] }, 'owners: "Db" is not a plural and its group'],
  [{ owners: ['dbs.v1.example.com'] }, 'is not a plural and its group'],
  [{ owners: [] }, 'at least one'],
  [{ members: 'secrets' }, 'members must be a list'],
  [{ member: ['secrets'] }, 'there is no option "member"'],
  [{ watchNamespace: '' }, 'watchNamespace must be'],
])('it refuses %j', (options, words) => {
  expect(() => operatorRbac({ ...db, ...options })).toThrow(words);
});
