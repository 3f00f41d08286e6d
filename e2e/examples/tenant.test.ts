// examples/tenant, as its own ServiceAccount.
import { expect, test } from 'vitest';
import { accountFrom, admin, eventually, namespaceObject, object, plane } from '../support/index.js';
import { run, serviceAccount, succeed, unique } from '../support/index.js';
import { testProgram } from '../support/operator-library.js';
import { reaches, warningsAbout } from '../support/operator.js';
import { buildProgram } from '../support/program.js';

const home = await admin.namespace('tenant-operator');
const printer = await buildProgram(`import './examples/tenant/manifests.ts';`);
const [crd, ...rbac] = (await succeed(run(process.execPath, [printer, home]))).json.items;
await admin.create(crd);

const start = async (manifests) =>
  testProgram(await accountFrom(plane, manifests), `import './examples/tenant/operator.ts';`, [home]);
const create = (name, spec) => admin.create(object('example.com/v1', 'Tenant', name, '', { spec }));
const pullSecretsIn = async (namespace) =>
  (await admin.get(serviceAccount('default', namespace))).imagePullSecrets;
const quotaIn = (namespace) => admin.get(object('v1', 'ResourceQuota', 'tenant', namespace));

test('a Tenant waits for its parent, follows it, and leaves nothing when it is deleted', async () => {
  const operator = await start(rbac);
  const [org, team] = [unique('org'), unique('team')];
  const child = await create(team, { stages: ['dev', 'prod'], pods: 3, parent: org });
  await reaches(admin, child, 'NoParent');
  expect(await admin.get(namespaceObject(`${team}-dev`))).toBeUndefined();

  const parent = await create(org, { stages: ['tools'], pullSecret: 'first' });
  await reaches(admin, child, 'Applied');
  expect((await quotaIn(`${team}-prod`)).spec.hard).toEqual({ pods: '3' });
  expect(await pullSecretsIn(`${team}-prod`)).toEqual([{ name: 'first' }]);

  await admin.patch(parent, { spec: { pullSecret: 'second' } });
  await eventually(async () => expect(await pullSecretsIn(`${team}-prod`)).toEqual([{ name: 'second' }]));
  await admin.patch(child, { spec: { stages: ['prod'] } });
  await admin.gone(namespaceObject(`${team}-dev`));

  await Promise.all([child, parent].map(async (owner) => (await admin.delete(owner), admin.gone(owner))));
  const left = [
    ...(await admin.list('v1', 'Namespace')).filter(({ metadata }) =>
      RegExp(`^(${org}|${team})`).test(metadata.name),
    ),
    ...(await admin.list('v1', 'ConfigMap', home)).filter(
      ({ metadata }) => metadata.name !== 'kube-root-ca.crt',
    ),
    ...(await warningsAbout(admin, child)),
    ...(await warningsAbout(admin, parent)),
  ];
  expect(left).toEqual([]);
  expect((await operator.kill('SIGTERM')).stderr).not.toMatch(/"level":"(warn|error)"/);
});

test('without the right to list every kind, its Namespace stays with its quota, and a Warning says so', async () => {
  const isNarrow = ({ resources }) => resources[0] !== '*';
  await start(rbac.map((one) => (one.rules ? { ...one, rules: one.rules.filter(isNarrow) } : one)));
  const team = unique('team');
  const owner = await reaches(admin, await create(team, { stages: ['dev'] }), 'Applied');
  await admin.delete(owner);
  await admin.gone(owner);
  expect(await quotaIn(`${team}-dev`)).toBeDefined();
  const message = expect.stringMatching(/^Namespace .*cannot be listed.*set dangerousDeleteContents: true/);
  await eventually(async () =>
    expect(await warningsAbout(admin, owner)).toContainEqual(
      expect.objectContaining({ reason: 'LeftBehind', message }),
    ),
  );
});
