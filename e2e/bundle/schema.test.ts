import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseManifests } from '../../src/manifest/parse.js';
import { eventually, ownPlane } from '../support/index.js';

const { admin } = await ownPlane();
const BUNDLES = '/apis/kube-inventory.dev/v1alpha1/namespaces/default/bundles';
const [crd] = parseManifests(readFileSync('crds/bundle.yaml', 'utf8'));
const installed = await admin.request(
  'POST',
  '/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldValidation=Strict',
  crd,
);
expect(installed.body).toMatchObject({ kind: 'CustomResourceDefinition' });
await eventually(async () => (await admin.request('GET', BUNDLES)).status === 200);

async function admit(spec: object) {
  const bundle = {
    apiVersion: 'kube-inventory.dev/v1alpha1',
    kind: 'Bundle',
    metadata: { name: 'web' },
    spec,
  };
  return (await admin.request('POST', `${BUNDLES}?dryRun=All&fieldValidation=Strict`, bundle)).body;
}
const source = { inline: 'x' };

test('a Bundle with only a source gets the defaults', async () => {
  expect((await admit({ source })).spec).toEqual({
    source,
    serviceAccountName: 'default',
    interval: '5m',
    prune: true,
    adopt: false,
    suspend: false,
    deletionPolicy: 'Delete',
  });
});

test.each([
  { source: { configMap: { name: 'a.b' } }, render: { kustomize: {} }, interval: '1h30m' },
  {
    source: { git: { url: 'https://example.invalid/x.git', ref: 'main', path: 'a', secretName: 'git' } },
    render: {
      helm: { values: { a: { b: [1] } }, releaseName: 'a', kubeVersion: '1.34.0', apiVersions: ['a/v1'] },
    },
  },
  { source, render: { openshiftTemplate: { parameters: { A: 'a' } } }, deletionPolicy: 'Retain' },
  { source, render: {} },
  { source, wait: true, pruneFirst: true },
  {
    source,
    render: {
      helm: { valuesFiles: ['a.yaml'], valuesFrom: [{ kind: 'Secret', name: 'a', key: 'b' }], lookup: true },
    },
  },
])('every field is kept: %#', async (spec) => {
  expect((await admit(spec)).spec).toMatchObject(spec);
});

test.each([
  [/exactly one of/, { source: {} }],
  [/exactly one of/, { source: { ...source, configMap: { name: 'a' } } }],
  [/at most one of/, { source, render: { kustomize: {}, helm: {} } }],
  [/at least 1s/, { source, interval: '10ms' }],
  [/spec.interval/, { source, interval: 'often' }],
  [/spec.serviceAccountName/, { source, serviceAccountName: 'x:y' }],
  [/spec.source.configMap.name/, { source: { configMap: { name: '../secrets/a' } } }],
  [/spec.source.git.secretName/, { source: { git: { url: 'x', secretName: 'other/a' } } }],
  [/valuesFrom\[0\].kind/, { source, render: { helm: { valuesFrom: [{ kind: 'Pod', name: 'a' }] } } }],
  [
    /valuesFrom\[0\].name/,
    { source, render: { helm: { valuesFrom: [{ kind: 'Secret', name: 'other/a' }] } } },
  ],
  [/spec.deletionPolicy/, { source, deletionPolicy: 'Orphan' }],
])('the API server refuses a spec with %s', async (message, spec) => {
  expect(await admit(spec)).toMatchObject({ code: 422, message: expect.stringMatching(message) });
});
