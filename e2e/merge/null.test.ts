// Each case runs through the real `kubectl apply` and through ours, and the two objects must agree.
import { describe, expect, test } from 'vitest';
import {
  admin,
  configMap,
  customKind,
  deployment,
  inventory,
  manifestFile,
  plane,
  secret,
  succeed,
  testProxy,
  type Json,
} from '../support/index.js';
import { recentKubectl } from '../support/tools.js';

const kubectlProgram = recentKubectl();
const { crd, instance } = customKind();
await admin.create(crd);

function app(container: object, pod: object = {}, spec: object = {}) {
  const manifest = deployment('app', '', { spec });
  const { containers } = Object.assign(manifest.spec.template.spec, pod);
  Object.assign(containers[0], container);
  return manifest;
}
const limited = (memory: string | null) => app({ resources: { limits: { cpu: '1', memory } } });
const inMain = (path: string, value: unknown) => [
  { op: 'add', path: `/spec/template/spec/containers/0/${path}`, value },
];
const labelled = (labels: object) => configMap('app', '', { metadata: { labels } });

/** A step is a manifest to apply, or a JSON patch to make by hand. */
const cases: Record<string, Json[]> = {
  'a limit, in a new object': [limited(null)],
  'a limit that was set before': [limited('1Gi'), limited(null)],
  'a limit that was set by hand': [
    app({ resources: { limits: { cpu: '1' } } }),
    inMain('resources/limits/memory', '1Gi'),
    limited(null),
  ],
  'a probe that was set by hand': [
    app({}),
    inMain('livenessProbe', { tcpSocket: { port: 80 } }),
    app({ livenessProbe: null }),
  ],
  'a key of a selector': [app({}, { nodeSelector: { disk: 'ssd', zone: null } })],
  'sections that a template left empty': [
    app({ env: null, resources: null }, { volumes: null, securityContext: null }),
  ],
  'a field with a default': [
    app({}, {}, { revisionHistoryLimit: 3 }),
    app({}, {}, { revisionHistoryLimit: null, strategy: null }),
  ],
  "a ConfigMap's key": [configMap('app', '', { data: { a: null, b: '' } })],
  "a Secret's key": [secret('app', '', { data: { a: null, b: 'Yg==' }, stringData: { c: null, d: 'd' } })],
  'a label, in a new object': [labelled({ a: null, b: 'b' })],
  'a label that was set before': [labelled({ a: 'a', b: 'b' }), labelled({ a: null, b: 'b' })],
  'a label that was set by hand': [
    labelled({ b: 'b' }),
    [{ op: 'add', path: '/metadata/labels/a', value: 'a' }],
    labelled({ a: null, b: 'b' }),
  ],
  'an annotation': [configMap('app', '', { metadata: { annotations: { a: null } } })],
  'a custom resource': [instance('app', '', { spec: { a: null, list: [null, { b: null }] } })],
};

async function outcome(steps: Json[], apply: (flags: string[]) => Promise<unknown>) {
  const namespace = await admin.namespace();
  const ref = { ...steps[0], metadata: { name: 'app', namespace } };
  for (const step of steps) {
    await (Array.isArray(step)
      ? admin.patch(ref, step)
      : apply(['-n', namespace, '-f', manifestFile([step])]));
  }
  const { metadata, spec, data } = await admin.get(ref);
  return { spec, data, labels: metadata.labels, annotation: metadata.annotations.a };
}

describe.concurrent('null means what it means to kubectl apply', () => {
  test.for(Object.keys(cases))('%s', async (name) => {
    const [theirs, ours] = await Promise.all([
      outcome(cases[name], (flags) =>
        succeed(plane.run(kubectlProgram, ['apply', '--validate=false', ...flags])),
      ),
      outcome(cases[name], (flags) => succeed(inventory(['apply', 'web', ...flags]))),
    ]);
    expect(ours).toEqual(theirs);
  });
});

test('a null removes what was set by hand, and the next apply writes nothing', async () => {
  const [namespace, proxy] = [await admin.namespace(), await testProxy()];
  const apply = (manifest: Json) =>
    succeed(proxy.inventory(['apply', 'web', '-n', namespace, '-f', manifestFile([manifest])]));
  await apply(app({}));
  await admin.patch(deployment('app', namespace), inMain('resources', { limits: { memory: '1Gi' } }));
  expect((await apply(limited(null))).stderr).toMatch(/warning: .*limits\.memory.*by-hand/);
  proxy.reset();
  await apply(limited(null));
  expect(proxy.writes()).toEqual([]);
});

test('a Secret whose `data:` is left empty keeps what a controller put there', async () => {
  const namespace = await admin.namespace();
  const apply = (labels: object) => {
    const file = manifestFile([secret('tls', '', { metadata: { labels }, data: null, stringData: null })]);
    return succeed(inventory(['apply', 'web', '-n', namespace, '-f', file]));
  };
  await apply({ version: '1' });
  await admin.patch(secret('tls', namespace), { data: { key: 'a2V5' } });
  await apply({ version: '2' });
  expect((await admin.get(secret('tls', namespace))).data).toEqual({ key: 'a2V5' });
});
