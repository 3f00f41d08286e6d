import { expect } from 'vitest';
import { admissionPolicy, denial } from '../safety/policy.js';
import { annotated, messageFor, outcomes, test, unfinished, type Site } from '../safety/site.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  job,
  object,
  service,
  unique,
  type Json,
} from '../support/index.js';

const recreate = (manifest: Json, word = 'true') => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { 'kube-inventory.dev/recreate': word } },
});

/** Without the annotation the change fails as immutable. With it, diff and apply agree on a new object. */
async function expectRecreated(site: Site, first: Json, second: Json) {
  const { name } = first.metadata;
  const uid = await admin.uid(first);
  expect(outcomes(await unfinished(site.web.apply([second])))).toEqual({ [name]: 'failed immutable' });
  expect(outcomes(await site.web.diff([recreate(second)]))).toEqual({ [name]: 'created recreated' });
  expect(await admin.uid(first)).toBe(uid);
  expect(outcomes(await site.web.apply([recreate(second)]))).toEqual({ [name]: 'created recreated' });
  expect(await admin.get(second)).toMatchObject(second);
  expect(await admin.uid(second)).not.toBe(uid);
}

async function kindWithRule(rule: object) {
  const { crd, instance } = customKind();
  const size = { type: 'integer', 'x-kubernetes-validations': [rule] };
  crd.spec.versions[0].schema.openAPIV3Schema.properties = { spec: { type: 'object', properties: { size } } };
  await admin.create(crd);
  return (namespace: string, value: number) => instance('x', namespace, { spec: { size: value } });
}

test.for([
  undefined,
  'size cannot be changed',
  'Immutable',
  "size can't be updated after creation",
  'size is read-only',
  'Die Größe ist unveränderlich',
])('a CEL rule that forbids a change with the message %j leads to a recreate', async (message, { site }) => {
  const sized = await kindWithRule({ rule: 'self == oldSelf', message });
  await site.web.apply([sized(site.ns, 1)]);
  await expectRecreated(site, sized(site.ns, 1), sized(site.ns, 2));
});

test('a rule that the new object breaks too deletes nothing, whatever it says', async ({ site }) => {
  const sized = await kindWithRule({ rule: 'self < 2', message: 'immutable' });
  await site.web.apply([sized(site.ns, 1)]);
  await unfinished(site.web.apply([recreate(sized(site.ns, 2))]));
  expect(site.proxy.seen({ method: 'DELETE' })).toEqual([]);
});

test.for([
  ['data.key cannot be modified', true],
  ['there is a change freeze', false],
] as const)(
  'a webhook that denies an update with %j leads to a recreate: %s',
  async ([why, does], { site }) => {
    const version = (key: string) => configMap('x', site.ns, { data: { key } });
    await site.web.apply([version('1')]);
    const lift = await admissionPolicy(site.ns, ({ name, operation }) =>
      name === 'x' && operation === 'UPDATE' ? denial(why) : undefined,
    );
    if (does) await expectRecreated(site, version('1'), version('2'));
    else
      expect(outcomes(await unfinished(site.web.apply([recreate(version('2'))]))).x).toBe('failed rejected');
    await lift();
  },
);

test('a Service is recreated although the old one holds its nodePort', async ({ site }) => {
  const balanced = (loadBalancerClass: string, nodePort?: number) =>
    object('v1', 'Service', 'x', site.ns, {
      spec: { type: 'LoadBalancer', loadBalancerClass, ports: [{ port: 80, ...(nodePort && { nodePort }) }] },
    });
  await site.web.apply([balanced('example.com/a')]);
  const { nodePort } = (await admin.get(service('x', site.ns))).spec.ports[0];
  await expectRecreated(site, balanced('example.com/a'), balanced('example.com/b', nodePort));
});

async function quota({ ns }: Site, hard: Record<string, string>) {
  const created = await admin.create(object('v1', 'ResourceQuota', 'quota', ns, { spec: { hard } }));
  await eventually(async () => Object.keys((await admin.get(created)).status.used ?? {}).length > 0);
}

const claim = (namespace: string, spec: object = {}, storage = '1Gi') =>
  object('v1', 'PersistentVolumeClaim', 'x', namespace, {
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: 'a',
      resources: { requests: { storage } },
      ...spec,
    },
  });

test('an object is recreated although the old one fills its quota', async ({ site }) => {
  await quota(site, { 'count/jobs.batch': '1' });
  const version = (completions: number) => job('x', site.ns, { spec: { suspend: true, completions } });
  await site.web.apply([version(1)]);
  await expectRecreated(site, version(1), version(2));
});

test('a claim is not deleted for a successor that its quota has no room for', async ({ site }) => {
  await quota(site, { 'requests.storage': '1Gi' });
  await site.web.apply([claim(site.ns)]);
  const larger = recreate(claim(site.ns, { storageClassName: 'b' }, '2Gi'));
  expect(messageFor(await unfinished(site.web.apply([larger])), 'x')).toContain('exceeded quota');
  expect(site.proxy.seen({ method: 'DELETE' })).toEqual([]);
  await expectRecreated(site, claim(site.ns), claim(site.ns, { storageClassName: 'b' }));
});

/** Of a class of its own. Another test's claim could bind it otherwise, and a bound volume is never deleted. */
const volume = (name: string, path: string) =>
  object('v1', 'PersistentVolume', name, '', {
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: name,
      capacity: { storage: '1Gi' },
      hostPath: { path },
    },
  });

function statefulSet(namespace: string, storage: string, replicas = 0) {
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim('', {}, storage).spec }];
  const spec = { replicas, serviceName: 'x', volumeClaimTemplates };
  return { ...deployment('x', namespace, { spec }), kind: 'StatefulSet' };
}

const disk = unique('disk');
test.for([
  ['claim', claim(''), claim('', { storageClassName: 'b' }), /^spec\.storageClassName is .*data is lost/],
  ['volume', volume(disk, '/a'), volume(disk, '/b'), /^spec\.hostPath\.path is .*data is lost/],
  [
    'StatefulSet',
    statefulSet('', '1Gi'),
    statefulSet('', '2Gi'),
    /^spec\.volumeClaimTemplates\[0\]\.spec\.resources\.requests\.storage is .*"orphan".*pods restart.*empty volumes/,
  ],
] as const)(
  'an immutable change to a %s names the field, and what each way out would lose',
  async ([, first, second, message], { site }) => {
    await site.web.apply([first]);
    for (const run of [() => site.web.diff([second]), () => site.web.apply([second])]) {
      const { changes } = await unfinished(run());
      expect(changes).toMatchObject([{ reason: 'immutable', message: expect.stringMatching(message) }]);
    }
    await site.web.delete();
  },
);

test('recreate: "orphan" changes a volume template, and keeps the pod and its claim', async ({ site }) => {
  await site.web.apply([statefulSet(site.ns, '1Gi', 1)]);
  const [pod, data] = [
    object('v1', 'Pod', 'x-0', site.ns),
    object('v1', 'PersistentVolumeClaim', 'data-x-0', site.ns),
  ];
  await eventually(async () => (await admin.uid(pod)) !== undefined);
  const uids = [await admin.uid(pod), await admin.uid(data)];

  const next = recreate(statefulSet(site.ns, '2Gi', 1), 'orphan');
  expect(outcomes(await site.web.apply([next]))).toEqual({ x: 'created recreated' });
  const { metadata, spec } = await admin.get(next);
  expect(spec).toMatchObject(next.spec);
  await eventually(async () => (await admin.get(pod)).metadata.ownerReferences?.[0].uid === metadata.uid);
  expect([await admin.uid(pod), await admin.uid(data)]).toEqual(uids);
});

test('a keep marker that was put on a claim stops a recreate', async ({ site }) => {
  await site.web.apply([claim(site.ns)]);
  await admin.patch(claim(site.ns), annotated({ 'helm.sh/resource-policy': 'keep' }));
  await unfinished(site.web.apply([recreate(claim(site.ns, { storageClassName: 'b' }), 'orphan')]));
  expect(site.proxy.seen({ method: 'DELETE' })).toEqual([]);
});
