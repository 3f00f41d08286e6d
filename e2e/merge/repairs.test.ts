import { expect } from 'vitest';
import type { InventoryEvent } from '../../src/index.js';
import {
  annotated,
  memberWrites,
  messageFor,
  outcomes,
  test,
  unfinished,
  type Site,
} from '../safety/site.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  kubectl,
  manifestFile,
  object,
  service,
  succeed,
  type Json,
} from '../support/index.js';

function app(container: object = {}, spec: object = {}, pod: object = {}) {
  const manifest = deployment('app', '', { spec });
  Object.assign(Object.assign(manifest.spec.template.spec, pod).containers[0], container);
  return manifest;
}
const recreating = app({}, { strategy: { type: 'Recreate' } });
const web = (spec: object = {}) =>
  service('app', '', { spec: { clusterIP: undefined, ports: [{ name: 'http', port: 80 }], ...spec } });
const at = ({ ns }: Site, manifest: Json) => ({ ...manifest, metadata: { name: 'app', namespace: ns } });
const mainOf = ({ spec }: Json) => spec.template.spec.containers[0];
const MAIN = '/spec/template/spec/containers/0';

const patchByHand = ({ ns }: Site, { kind }: Json, path: string, value: unknown, op = 'replace') =>
  succeed(
    kubectl(['patch', kind, 'app', '-n', ns, '--type=json', '-p', JSON.stringify([{ op, path, value }])]),
  );

/** Applies, and checks that the next apply writes nothing. */
async function converge(site: Site, manifest: Json, options: object = {}) {
  const warnings: string[] = [];
  const onEvent = (event: InventoryEvent) => event.type === 'warning' && warnings.push(event.message);
  site.proxy.reset();
  const { app: outcome } = outcomes(await site.web.apply([manifest], { ...options, onEvent }));
  const writes = memberWrites(site.proxy);
  site.proxy.reset();
  await site.web.apply([manifest]);
  expect(site.proxy.writes()).toEqual([]);
  return { outcome, warnings: warnings.join('\n'), writes, live: await admin.get(at(site, manifest)) };
}

test('a default gives way to type: Recreate, in writes that name the version that was read', async ({
  site,
}) => {
  await site.web.apply([app()]);
  const before = await admin.get(at(site, recreating));
  expect(outcomes(await site.web.diff([recreating]))).toEqual({ app: 'updated' });
  const { outcome, warnings, writes, live } = await converge(site, recreating);
  expect([outcome, warnings, live.spec.strategy]).toEqual(['updated', '', { type: 'Recreate' }]);
  expect(live.metadata).toMatchObject({
    uid: before.metadata.uid,
    generation: before.metadata.generation + 1,
  });
  for (const { body } of writes)
    expect(JSON.parse(body).metadata).toMatchObject({
      uid: before.metadata.uid,
      resourceVersion: expect.any(String),
    });
});

test.for([1, 2])('a repair is finished by the next run if its write %i fails', async (nth, { site }) => {
  await site.web.apply([app()]);
  site.proxy.rule({ match: { method: 'PATCH', write: true }, nth, respond: { status: 403 } });
  const result = await site.web.apply([recreating]).catch((error) => error.result);
  expect(result.ok).toBe(false);
  expect((await converge(site, recreating)).live.spec.strategy).toEqual({ type: 'Recreate' });
});

test('a repair leaves alone an object that took the place of ours meanwhile', async ({ site }) => {
  await site.web.apply([app()]);
  let stranger: Json;
  const before = async () => (stranger = await site.replace(at(site, app())));
  site.proxy.rule({ match: ({ write, body }) => write && body.includes('managedFields'), nth: 1, before });
  expect(outcomes(await unfinished(site.web.apply([recreating])))).toEqual({ app: 'failed conflict' });
  expect((await admin.get(stranger)).spec).toEqual(stranger.spec);
});

test.for([
  ['the same manifest', {}],
  ['a changed manifest', { selector: { app: 'other' } }],
] as const)("a Service's port that was edited by hand is put back by %s", async ([, change], { site }) => {
  for (const port of [{ name: 'http', port: 80 }, { port: 80 }]) {
    await site.web.apply([web({ ports: [port] })]);
    await patchByHand(site, web(), '/spec/ports/0/port', 81);
    const { outcome, warnings, live } = await converge(site, web({ ports: [port], ...change }));
    expect([outcome, live.spec.ports]).toMatchObject(['updated drifted', [port]]);
    expect(warnings).toMatch(/removed spec\.ports\[port=81.*kubectl-patch/);
  }
});

test('a renamed container is not left running beside ours when the manifest changes too', async ({
  site,
}) => {
  await site.web.apply([app()]);
  await patchByHand(site, app(), `${MAIN}/name`, 'renamed');
  const { live } = await converge(site, app({}, { minReadySeconds: 5 }));
  expect(live.spec.template.spec.containers).toMatchObject([{ name: 'main' }]);
});

test('a variable that someone has set a second time has our value again', async ({ site }) => {
  const manifest = app({ env: [{ name: 'A', value: 'ours' }] });
  await site.web.apply([manifest]);
  await patchByHand(site, manifest, `${MAIN}/env/-`, { name: 'A', value: 'theirs' }, 'add');
  expect(mainOf((await converge(site, manifest)).live).env).toEqual(mainOf(manifest).env);
});

test('of a variable that the manifest sets twice the last is sent, unless the first is in use', async ({
  site,
}) => {
  const [first, other, last] = [
    { name: 'A', value: '1' },
    { name: 'B', value: 'b' },
    { name: 'A', value: '2' },
  ];
  const { live } = await converge(site, app({ env: [first, other, last] }));
  expect(mainOf(live).env).toEqual([other, last]);
  const expanding = app({ env: [first, { name: 'B', value: '$(A)' }, last] });
  expect(messageFor(await unfinished(site.web.apply([expanding])), 'app')).toContain('duplicate entries');
});

test('a hand edit that needs a dropped field goes with it', async ({ site }) => {
  await site.web.apply([app({}, {}, { volumes: [{ name: 'data', emptyDir: {} }] })]);
  await patchByHand(site, app(), `${MAIN}/volumeMounts`, [{ name: 'data', mountPath: '/data' }], 'add');
  expect(mainOf((await converge(site, app())).live).volumeMounts).toBeUndefined();
});

test('the apply that adopts an object can switch its unions', async ({ site }) => {
  const file = manifestFile([app({ livenessProbe: { tcpSocket: { port: 80 } } })]);
  await succeed(kubectl(['apply', '-n', site.ns, '-f', file]));
  const next = app({ livenessProbe: { httpGet: { port: 80 } } }, { strategy: { type: 'Recreate' } });
  expect(outcomes(await site.web.diff([next], { adopt: true }))).toEqual({ app: 'adopted' });
  expect((await converge(site, next, { adopt: true })).live.spec).toMatchObject(next.spec);
});

test('only the hand edits that are in the way are removed', async ({ site }) => {
  await site.web.apply([app({ env: [{ name: 'A' }] })]);
  const probe = { tcpSocket: { port: 80 }, periodSeconds: 3 };
  await patchByHand(site, app(), `${MAIN}/livenessProbe`, probe, 'add');
  const env = [
    { name: 'A', value: 'a' },
    { name: 'DEBUG', value: '1' },
  ];
  await patchByHand(site, app(), `${MAIN}/env`, env);
  const valueFrom = { secretKeyRef: { name: 'keys', key: 'a' } };
  const next = app({ env: [{ name: 'A', valueFrom }], livenessProbe: { exec: { command: ['true'] } } });
  const main = mainOf((await converge(site, next)).live);
  expect(main.env).toEqual([{ name: 'A', valueFrom }, env[1]]);
  expect(main.livenessProbe).toMatchObject({ exec: {}, periodSeconds: 3 });
  expect(main.livenessProbe.tcpSocket).toBeUndefined();
});

test.for(['applies', 'patches'])(
  'a field of a manager that %s is not taken until that manager is absorbed',
  async (how, { site }) => {
    await site.web.apply([app()]);
    const spec = { strategy: { rollingUpdate: { maxSurge: 3 } } };
    if (how === 'applies')
      await admin.apply(object('apps/v1', 'Deployment', 'app', site.ns, { spec }), 'tuner');
    else {
      const flags = ['-n', site.ns, '--field-manager=tuner', '-p', JSON.stringify({ spec })];
      await succeed(kubectl(['patch', 'deployment', 'app', ...flags]));
    }
    expect(outcomes(await unfinished(site.web.diff([recreating])))).toEqual({ app: 'failed conflict' });
    const { code, json } = await site.command(['apply', 'web'], [recreating]);
    expect([code, outcomes(json)]).toEqual([1, { app: 'failed conflict' }]);
    expect(messageFor(json, 'app')).toMatch(
      /tuner holds spec\.strategy\.rollingUpdate.*--absorb-manager.tuner/,
    );
    expect((await admin.get(at(site, app()))).spec).toMatchObject(spec);

    const { live } = await converge(site, recreating, { absorbManagers: ['tuner'] });
    expect(live.spec.strategy).toEqual({ type: 'Recreate' });
  },
);

test('a manifest that is itself invalid changes nothing, and the error is about the manifest', async ({
  site,
}) => {
  await site.web.apply([app()]);
  const before = await admin.get(at(site, app()));
  const result = await unfinished(
    site.web.apply([app({}, { strategy: { type: 'Recreate' }, minReadySeconds: -1 })]),
  );
  expect(messageFor(result, 'app')).toContain('minReadySeconds');
  expect(messageFor(result, 'app')).not.toContain('rollingUpdate');
  expect((await admin.get(before)).spec).toEqual(before.spec);
});

/** A kind with this schema for `spec` in each of its versions. */
async function kindWith(specs: Record<string, object>, adjust = (crd: Json) => crd) {
  const { crd, group } = customKind({ versions: Object.keys(specs) });
  for (const version of crd.spec.versions)
    version.schema.openAPIV3Schema = {
      type: 'object',
      properties: { spec: { type: 'object', ...specs[version.name] } },
    };
  await admin.create(adjust(structuredClone(crd)));
  return {
    crd,
    widget: (version: string, spec: object) => object(`${group}/${version}`, 'Widget', 'app', '', { spec }),
  };
}
const size = { type: 'integer' };

test.for(['at once', 'by an upgrade'])(
  'an object moves to an API version that has one more defaulted field, added %s',
  async (when, { site }) => {
    const mode = { type: 'string', default: 'fast' };
    const specs = { v1: { properties: { size, mode } }, v1beta1: { properties: { size } } };
    const onlyBeta = (crd: Json) => {
      crd.spec.versions = [{ ...crd.spec.versions[1], storage: true }];
      return crd;
    };
    const { crd, widget } = await kindWith(specs, when === 'at once' ? undefined : onlyBeta);
    await site.web.apply([widget('v1beta1', { size: 1 })]);
    await admin.patch(at(site, widget('v1beta1', {})), { metadata: { labels: { by: 'hand' } } });
    await admin.patch(crd, { spec: crd.spec });
    await eventually(async () => (await admin.uid(at(site, widget('v1', {})))) !== undefined);

    expect(outcomes(await site.web.diff([widget('v1', { size: 2 })]))).toEqual({ app: 'updated' });
    const statuses: unknown[] = [];
    for (const value of [2, 3]) {
      const { live, writes } = await converge(site, widget('v1', { size: value }));
      expect([live.spec, live.metadata.labels]).toEqual([{ size: value, mode: 'fast' }, { by: 'hand' }]);
      statuses.push(...writes.map(({ status }) => status));
    }
    expect(statuses, 'the server refused a plain apply').toContain(500);
  },
);

test("a custom kind's union converges after a hand edit", async ({ site }) => {
  const properties = { git: { type: 'string' }, oci: { type: 'string' } };
  const { widget } = await kindWith({
    v1: { properties, 'x-kubernetes-validations': [{ rule: 'has(self.git) != has(self.oci)' }] },
  });
  const manifest = widget('v1', { git: 'a' });
  await site.web.apply([manifest]);
  await admin.patch(at(site, manifest), { spec: { git: null, oci: 'b' } });
  expect((await converge(site, manifest)).live.spec).toEqual({ git: 'a' });
});

test('dropping clusterIP: None warns that the Service is still headless, or recreates it', async ({
  site,
}) => {
  await site.web.apply([web({ clusterIP: 'None' })]);
  const kept = await converge(site, web());
  expect([kept.outcome, kept.live.spec.clusterIP]).toEqual(['unchanged', 'None']);
  expect(kept.warnings).toMatch(/still headless.*kube-inventory.dev\/recreate/);

  const asked = {
    ...web(),
    metadata: { name: 'app', annotations: { 'kube-inventory.dev/recreate': 'true' } },
  };
  expect(outcomes(await site.web.diff([asked]))).toEqual({ app: 'created recreated' });
  const { outcome, live } = await converge(site, asked);
  expect([outcome, live.spec.clusterIP]).toEqual(['created recreated', expect.stringMatching(/^\d/)]);
});

test('a headless Service can gain a selector, although it was dual-stack by default', async ({ site }) => {
  await site.web.apply([web({ clusterIP: 'None', selector: undefined })]);
  const selecting = web({ clusterIP: 'None', selector: { app: 'app' } });
  expect(outcomes(await site.web.diff([selecting]))).toEqual({ app: 'updated' });
  const { outcome, live } = await converge(site, selecting);
  expect([outcome, live.spec.selector]).toEqual(['updated', { app: 'app' }]);

  const next = await converge(site, web({ clusterIP: 'None', selector: { app: 'other' } }));
  expect([next.outcome, next.warnings]).toEqual(['updated', '']);
});

test('a dropped field that the server keeps is named', async ({ site }) => {
  await site.web.apply([app({}, {}, { serviceAccountName: 'powerful' })]);
  const { outcome, warnings } = await converge(site, app());
  expect(outcome).toBe('unchanged');
  expect(warnings).toMatch(/still has spec\.template\.spec\.serviceAccountName.*API server keeps/);
});

test('a dropped field that another manager sets too is named, with that manager', async ({ site }) => {
  await site.web.apply([configMap('app', '', { data: { a: '1', b: '2' } })]);
  await admin.apply(configMap('app', site.ns, { data: { b: '2' } }), 'twin');
  const { outcome, warnings } = await converge(site, configMap('app', '', { data: { a: '1' } }));
  expect(outcome).toBe('unchanged');
  expect(warnings).toMatch(/still has data\.b.*manager twin.*absorbManagers/);
});

test('a dropped field that someone had edited is named, with its editor', async ({ site }) => {
  await site.web.apply([configMap('app', '', { data: { a: '1', b: '2' } })]);
  await admin.patch(configMap('app', site.ns), { data: { b: 'edited' } });
  const { outcome, warnings } = await converge(site, configMap('app', '', { data: { a: '1' } }));
  expect(outcome).toBe('unchanged');
  expect(warnings).toMatch(/still has data\.b.*manager by-hand.*absorbManagers/);
});

test('a dropped field that goes, or falls back to its default, draws no warning', async ({ site }) => {
  const ports = [{ containerPort: 80, protocol: 'TCP' }];
  await site.web.apply([app({ args: ['-v'], ports, resources: {} }, { revisionHistoryLimit: 10 })]);
  const { outcome, warnings } = await converge(site, app({ ports: [{ containerPort: 80 }] }));
  expect([outcome, warnings]).toEqual(['updated', '']);
});

test('a null and a change of the pod template start one rollout, which diff shows whole', async ({
  site,
}) => {
  await site.web.apply([app()]);
  await admin.patch(at(site, app()), [{ op: 'add', path: `${MAIN}/args`, value: ['-v'] }]);
  const before = await admin.get(at(site, app()));
  const next = app({ args: null, image: 'example.invalid/app:2' });
  const [{ fields }] = (await site.web.diff([next])).changes;
  expect(fields!.map(({ path }) => path)).toEqual([`${MAIN}/args`, `${MAIN}/image`]);
  const { live } = await converge(site, next);
  expect([mainOf(live).args, live.metadata.generation]).toEqual([undefined, before.metadata.generation + 1]);
});

test("`annotations:` left empty removes neither our marks nor anyone's annotation", async ({ site }) => {
  const version = (key: string) => configMap('app', '', annotated(null!, { data: { key } }));
  await site.web.apply([version('1')]);
  await admin.patch(at(site, version('1')), annotated({ theirs: 'yes' }));
  expect((await converge(site, version('2'))).live.metadata.annotations.theirs).toBe('yes');
});

test('characters that YAML treats specially reach the cluster as they are', async ({ site }) => {
  const data = { key: 'a\x7f\x80\x85\x9f \u2028 \u2029 \ufeff\ufffe\uffff\u{1F600}/' };
  expect((await converge(site, configMap('app', '', { data }))).live.data).toEqual(data);
});
