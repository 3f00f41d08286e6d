import { V1NetworkPolicy, V1NetworkPolicyIngressRule, V1NetworkPolicySpec } from '@kubernetes/client-node';
import { join } from 'node:path';
import { expect } from 'vitest';
import { InputError, parseManifests } from '../../src/index.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  object,
  scratch,
  secret,
  toYaml,
} from '../support/index.js';
import { annotated, outcomes, test } from './site.js';

const from = [{ podSelector: { matchLabels: { app: 'api' } } }];
const policy = object('networking.k8s.io/v1', 'NetworkPolicy', 'x', '', {
  spec: { podSelector: {}, ingress: [{ from }] },
});
const model = Object.assign(new V1NetworkPolicy(), policy, {
  spec: Object.assign(new V1NetworkPolicySpec(), {
    podSelector: {},
    ingress: [Object.assign(new V1NetworkPolicyIngressRule(), { _from: from })],
  }),
});

test.for([
  { form: 'YAML', objects: parseManifests(toYaml([policy])) },
  { form: 'a client-node model', objects: [model] },
])("a NetworkPolicy's `from` arrives from $form", async ({ objects }, { site }) => {
  await site.web.apply(objects);
  expect((await admin.list(policy.apiVersion, policy.kind, site.ns))[0].spec.ingress).toEqual([{ from }]);
});

test('an object given twice with other content, once with its namespace implied, is refused with both places', async ({
  site,
}) => {
  const folder = scratch({
    'a.yaml': toYaml([configMap('x')]),
    'b.yaml': `# two\n# lines\n${toYaml([configMap('x', site.ns, { data: { key: 'other' } })])}`,
  });
  const { code, stderr } = await site.command(['apply', 'web', '-f', folder]);
  expect(code).toBe(2);
  for (const place of ['a.yaml:1', 'b.yaml:3']) expect(stderr).toContain(join(folder, place));
  expect(site.proxy.writes()).toEqual([]);
});

test.for([
  ['no name', { ...configMap(''), metadata: {} }, 'name'],
  ['a generateName', { ...configMap(''), metadata: { generateName: 'x-' } }, 'generateName'],
  ['an unknown kind', object('example.com/v1', 'Gadget', 'x'), 'Gadget'],
  ['an unserved version', { ...deployment('x'), apiVersion: 'apps/v1beta1' }, 'apps/v1beta1'],
  ['a name with a slash', configMap('a/b'), 'a/b'],
  ["the ledger's name", configMap('inventory.web'), 'ledger'],
] as const)('a set with %s is refused before any write', async ([, bad, cause], { site }) => {
  const error = await site.web.apply([secret('good'), bad]).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(cause);
  expect(site.proxy.writes()).toEqual([]);
});

test('lists of any depth, with what the server added to their items, are flattened and applied', async ({
  site,
}) => {
  const elsewhere = await admin.namespace();
  const dumped = await admin.create(deployment('dumped', elsewhere));
  dumped.metadata.namespace = site.ns;
  const typed = { apiVersion: 'v1', kind: 'ConfigMapList', items: [{ metadata: { name: 'bare' } }] };
  const nested = { apiVersion: 'v1', kind: 'List', items: [secret('deep'), typed] };
  const text = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [dumped, nested] });
  expect(outcomes(await site.web.apply(parseManifests(text)))).toEqual({
    dumped: 'created',
    deep: 'created',
    bare: 'created',
  });
  expect(Object.values(outcomes(await site.web.apply(parseManifests(text))))).toEqual(
    Array(3).fill('unchanged'),
  );
});

test('plain scalars reach the cluster as kubectl reads them, and a long integer is not rounded', async ({
  site,
}) => {
  const { group, crd, instance } = customKind();
  await admin.create(crd);
  const scalars = 'yes, on, y, Y, no, off, n, 0644, 0o644, 1e3, 1_000, 0x1F, 0b11, 089, +1, .5, 1.10';
  const texts = ['12:30', '2020-01-01', '2020-01-01T00:00:00Z', '='];
  const spec = `{scalars: [${scalars}], texts: [${texts.join(', ')}], long: 9007199254740993}`;
  await site.web.apply(
    parseManifests(`{apiVersion: ${group}/v1, kind: Widget, metadata: {name: w}, spec: ${spec}}`),
  );
  expect((await admin.get(instance('w', site.ns))).spec).toMatchObject({
    scalars: [true, true, true, true, false, false, false, 420, 420, 1000, 1000, 31, 3, 89, 1, 0.5, 1.1],
    texts,
  });
  expect(site.proxy.seen({ method: 'PATCH' })[0].body).toContain('"long":9007199254740993');
});

function frozen<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

test('the library never mutates its arguments', async ({ site }) => {
  const ignoring = annotated({ 'kube-inventory.dev/ignore-fields': '/spec/replicas' });
  const dumped = configMap('dumped', site.ns, {
    metadata: { resourceVersion: '5', managedFields: [] },
    status: {},
  });
  const objects = frozen([secret('a'), deployment('b', '', ignoring), dumped, model]);
  const options = frozen({ full: true, prune: true });
  const before = JSON.stringify(objects);
  for (const verb of ['diff', 'apply', 'apply', 'diff', 'record'] as const)
    await site.web[verb](objects, options);
  await site.web.release(frozen(['secret/a']), options);
  await site.web.delete(options);
  expect(JSON.stringify(objects)).toBe(before);
});
