import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { loadAll } from 'js-yaml';
import { testRender } from 'kube-inventory/testing';
import { crd, rbac } from '../manifests.js';
import { webApp } from '../webapp.js';

test('the application waits for its migration, and that for the database', async () => {
  const owner = { metadata: { name: 'shop', namespace: 'test' }, spec: { image: 'app:2' } };
  const objects = await testRender(webApp('webapp-operator', 'http://backup'), owner);
  const after = (kind: string) =>
    objects.find((object) => object.kind === kind)?.metadata.annotations?.['kube-inventory.dev/depends-on'];
  assert.deepEqual([after('Deployment'), after('Job')], ['job/shop-migrate', 'statefulset/shop-db']);
});

test('crd.yaml and rbac.yaml are up to date: if not, run `npm run manifests`', () => {
  assert.deepEqual(loadAll(readFileSync('crd.yaml', 'utf8')), [crd]);
  assert.deepEqual(loadAll(readFileSync('rbac.yaml', 'utf8')), rbac);
});
