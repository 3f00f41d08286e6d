import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { admin, configMap, customKind, deployment, plane, secret, testProxy } from '../support/index.js';

const namespace = await admin.namespace();
const { crd, instance } = customKind();
await admin.create(crd);

const failureOf = (manifest, access = plane) =>
  connect(access.kubeConfig)
    .inventory({ namespace, name: manifest.metadata.name })
    .apply([manifest])
    .then(
      () => 'it was applied',
      ({ result }) => result.changes[0].message,
    );
const large = (name: string, mebibytes: number) =>
  instance(name, '', { spec: { text: 'x'.repeat(mebibytes * 2 ** 20) } });

test.each([
  ['too large for etcd', large('etcd', 1.75), /request is too large\. The object is larger.*Split it/],
  ["too large for etcd's client", large('grpc', 2.5), /larger than max.*Split it/],
  [
    'an unknown field',
    deployment('typo', '', { spec: { replica: 1 } }),
    /\.spec\.replica: .*Check its spelling/,
  ],
  ['a number for a string', configMap('port', '', { data: { port: 80 } }), /\.data\.port: .*needs quotes/],
])('a raw refusal for %s gets its cause and a way out', async (_, manifest, message) => {
  expect(await failureOf(manifest)).toMatch(message);
});

test.each([configMap('full'), secret('full-secret')])(
  'a full etcd is explained for a $kind, and not asked again',
  async (manifest) => {
    const proxy = await testProxy();
    const body = {
      kind: 'Status',
      status: 'Failure',
      code: 500,
      message: 'etcdserver: mvcc: database space exceeded',
    };
    const rule = proxy.rule({ match: { method: 'PATCH' }, respond: { status: 500, body } });
    expect(await failureOf(manifest, proxy)).toMatch(/space exceeded\. etcd is full.*defragment/);
    expect(rule.hits).toBe(1);
  },
);
