import * as k8s from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { normalize } from '../../src/manifest/normalize.js';
import { withoutNulls } from '../../src/manifest/nulls.js';
import { HEAD, parse, problemsOf } from './support.js';

const object = (apiVersion: string, kind: string, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'a' },
  ...rest,
});
const withMetadata = (metadata: object) => object('v1', 'Pod', { metadata: { name: 'a', ...metadata } });
const annotated = (key: string, value: unknown) =>
  withMetadata({ annotations: { [`kube-inventory.dev/${key}`]: value } });
const normal = (input: object) => normalize([input])[0].manifest;

test('an object read from a cluster loses what the server and the inventory wrote, and is not mutated', () => {
  const live = {
    ...withMetadata({
      uid: 'u1',
      resourceVersion: '5',
      generation: 2,
      creationTimestamp: new Date(),
      deletionTimestamp: '2020-01-01T00:00:00Z',
      deletionGracePeriodSeconds: 0,
      selfLink: '/x',
      managedFields: [{}],
      finalizers: ['example.com/x'],
      annotations: {
        'kube-inventory.dev/owner': 'x',
        'kube-inventory.dev/digest': 'x',
        'kubectl.kubernetes.io/last-applied-configuration': '{}',
      },
    }),
    spec: { status: 'mine' },
    status: { phase: 'Running' },
  };
  const before = structuredClone(live);
  const [result] = normalize([live]);
  expect(result).toStrictEqual({
    manifest: { ...withMetadata({ finalizers: ['example.com/x'] }), spec: { status: 'mine' } },
    origin: 'object 1',
    uid: 'u1',
  });
  result.manifest.spec.status = 'changed';
  expect(live).toEqual(before);
});

test('empty metadata fields, as templates leave them, mean what they mean to kubectl', () => {
  const input = withMetadata({ namespace: '', annotations: null, labels: { a: null } });
  expect(withoutNulls(normal(input))).toStrictEqual(withMetadata({ labels: {} }));
  expect(normal(withMetadata({ annotations: { a: null } }))).toStrictEqual(
    withMetadata({ annotations: { a: '' } }),
  );
});

test('an origin is the file and line, or else the position', () => {
  const inputs = [...parse(`\n${HEAD}`), { kind: 'List', items: [withMetadata({})] }];
  expect(normalize(inputs).map(({ origin }) => origin)).toEqual(['app.yaml:2', 'object 2, item 1']);
});

test("a Secret's stringData becomes data and wins over it; another group's Secret is left alone", () => {
  const fields = { data: { a: 'b2xk', b: 'b2xk' }, stringData: { a: 'é' } };
  expect(normal(object('v1', 'Secret', fields))).toEqual(
    object('v1', 'Secret', { data: { a: 'w6k=', b: 'b2xk' } }),
  );
  expect(normal(object('example.com/v1', 'Secret', fields))).toMatchObject(fields);
});

test('only an aggregated ClusterRole loses its rules', () => {
  const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', { rules: [] });
  expect(normal(role)).toHaveProperty('rules');
  expect(normal({ ...role, aggregationRule: { clusterRoleSelectors: [] } })).not.toHaveProperty('rules');
});

const schema = {
  $schema: 's',
  'x-kubernetes-preserve-unknown-fields': true,
  default: { _default: 1, ref: 2 },
  properties: { ref: { enum: [{ _enum: 1 }] }, schema: { anyOf: [{ $ref: 'r' }] }, _default: { default: 1 } },
};
const crd = (openAPIV3Schema: object) =>
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', {
    spec: { versions: [{ schema: { openAPIV3Schema } }] },
  });
const device = { attributes: { _int: { int: 1 } }, capacity: { x: { requestPolicy: { default: '1' } } } };

test.each([
  object('networking.k8s.io/v1', 'NetworkPolicy', { spec: { ingress: [{ from: [{ podSelector: {} }] }] } }),
  object('v1', 'LimitRange', { spec: { limits: [{ default: { cpu: '1' } }] } }),
  object('resource.k8s.io/v1', 'ResourceSlice', { spec: { devices: [device] } }),
  object('resource.k8s.io/v1beta1', 'ResourceSlice', { spec: { devices: [{ basic: device }] } }),
  crd(schema),
])('every field of a $kind arrives from a model, and from a literal of its type', (wire) => {
  const [model] = k8s.loadAllYaml(JSON.stringify(wire));
  const literal = JSON.parse(JSON.stringify(model));
  expect(literal).not.toEqual(wire);
  for (const input of [model, literal, wire]) expect(normal(input)).toStrictEqual(wire);
});

test('schemas under fields that the model types as any are renamed too', () => {
  expect(
    normal(crd({ items: { _enum: [1], additionalProperties: { x_kubernetes_int_or_string: true } } })),
  ).toEqual(crd({ items: { enum: [1], additionalProperties: { 'x-kubernetes-int-or-string': true } } }));
});

test("users' own keys are never renamed, but a model inside a custom resource is", () => {
  const map = object('v1', 'ConfigMap', { data: JSON.parse('{"_from":"a","ref":"b","__proto__":"c"}') });
  expect(JSON.stringify(normal(map))).toBe(JSON.stringify(map));
  const rule = Object.assign(new k8s.V1NetworkPolicyIngressRule(), { _from: [] });
  const policy = object('example.com/v1', 'NetworkPolicy', { spec: { ingress: [{ _from: 1 }, rule] } });
  expect(normal(policy).spec).toEqual({ ingress: [{ _from: 1 }, { from: [] }] });
});

test('dates become text, with microseconds where the model asks for them', () => {
  const spec = { at: new Date(0), micro: new k8s.V1MicroTime(0), unset: undefined };
  expect(normal(object('v1', 'Pod', { spec })).spec).toStrictEqual({
    at: '1970-01-01T00:00:00.000Z',
    micro: '1970-01-01T00:00:00.000000Z',
  });
});

const cycle = { a: {}, b: {} };
cycle.a = cycle.b = cycle;
const loop = { kind: 'List', items: [] };
loop.items.push(loop, loop);

test.each([
  [/found nothing/, null],
  [/apiVersion must look like/, object('apps/v1/../..', 'Pod')],
  [/kind must be letters/, object('v1', 'Pod/x')],
  [/metadata.name may not/, withMetadata({ name: '..' })],
  [/metadata.name may not/, withMetadata({ name: 'a/b' })],
  [/metadata.namespace must be at most/, withMetadata({ namespace: 'Shop' })],
  [/metadata.namespace must be a string/, withMetadata({ namespace: false })],
  [/metadata.labels must be a mapping/, withMetadata({ labels: ['a'] })],
  [/keep must be "true" or "false"/, annotated('keep', 'yes')],
  [/once"\] must be a string, found a boolean; quote it/, annotated('once', true)],
  [/recreate must be "true" or "false"/, annotated('recreate', null)],
  [/create-only must be "true" or "false"$/, annotated('create-only', 'orphan')],
  [/"spec.replicas" is not a JSON pointer/, annotated('ignore-fields', '/spec/a, spec.replicas')],
  [/is not a JSON pointer/, annotated('ignore-fields', '/a~2')],
  [/identity/, annotated('ignore-fields', '/metadata/namespace')],
  [/identity/, annotated('ignore-fields', '/metadata')],
  [
    /stringData\["pin"\] must be a string, found a number; quote it$/,
    object('v1', 'Secret', { stringData: { pin: 1234 } }),
  ],
  [/spec.replicas holds a value that JSON cannot/, object('v1', 'Pod', { spec: { replicas: NaN } })],
  [/data holds a value that JSON cannot: Map/, object('v1', 'ConfigMap', { data: new Map() })],
  [/contains itself/, object('v1', 'Pod', { spec: cycle })],
  [/contains itself/, loop],
])('refuses with %s', (message, input) => {
  expect(problemsOf(() => normalize([input]))[0]).toMatch(message);
});

test('well-formed annotations pass', () => {
  const inputs = [
    annotated('keep', 'false'),
    annotated('recreate', 'orphan'),
    annotated('create-only', 'true'),
    annotated('ignore-fields', '/spec/replicas, /metadata/labels/a~1b,/kinds'),
  ];
  expect(normalize(inputs).map(({ manifest }) => manifest)).toEqual(inputs);
});

test('all problems of all objects come in one error, with control characters escaped', () => {
  expect(problemsOf(() => normalize([{}, withMetadata({}), withMetadata({ name: '\u001b/' })]))).toEqual([
    'object 1: apiVersion is missing',
    'object 1: kind is missing',
    'object 1: metadata.name is missing',
    'object 3: Pod \\u001b/: metadata.name may not be "." or "..", or contain "/" or "%"',
  ]);
});

test.each(['kube-inventory.dev/hook', 'helm.sh/hook', 'argocd.argoproj.io/hook'])(
  'a hook by %s that has only a generateName is named by it',
  (key) => {
    const annotations = { [key]: 'pre-install' };
    const hook = object('batch/v1', 'Job', { metadata: { generateName: 'migrate-', annotations } });
    for (const input of [hook, ...parse(JSON.stringify(hook))]) {
      expect(normal(input).metadata).toStrictEqual({ name: 'migrate', annotations });
    }
    expect(hook.metadata).not.toHaveProperty('name');
  },
);

test('a cdk8s ApiObject, whose fields lead back to itself, is read by its toJson()', () => {
  const wire = object('v1', 'ConfigMap', { data: { a: 'b' } });
  class ApiObject {
    kind = 'ConfigMap';
    node = { host: this };
    toJson() {
      return wire;
    }
  }
  expect(normal(new ApiObject())).toStrictEqual(wire);
});
