import { expect } from 'vitest';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  job,
  object,
  type Json,
} from '../support/index.js';
import { messageFor, outcomes, settled, test, type Site } from './site.js';

/** Starts an apply that waits, and returns once it has said for what. */
async function waiting({ web }: Site, objects: Json[]) {
  const said: string[] = [];
  const onEvent = (event) => event.type === 'waiting' && said.push(event.message);
  // Far beyond the test's own timeout, so a run that fails here failed early.
  const result = settled(web.apply(objects, { wait: true, onEvent, timeoutMs: 3_600_000 }));
  await eventually(() => said.length > 0);
  return { result, said };
}

async function setPods({ ns }: Site, status: object) {
  await eventually(async () => (await admin.list('v1', 'Pod', ns)).length > 0);
  for (const pod of await admin.list('v1', 'Pod', ns))
    // The old pod is deleted as soon as its successor is ready.
    await admin.patch(pod, { status }, 'status').catch((error) => expect(error.status).toBe(404));
}

const ready = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const { selector, template } = deployment('api').spec;

test.for([
  deployment('api', '', { spec: { replicas: 1 } }),
  object('apps/v1', 'StatefulSet', 'api', '', {
    spec: { replicas: 1, serviceName: 'api', selector, template },
  }),
])('--wait names the $kind that it waits for, and ends when its pod is ready', async (workload, { site }) => {
  const { result, said } = await waiting(site, [configMap('x'), workload]);
  await eventually(() => expect(said.at(-1)).toMatch(new RegExp(`${workload.kind}.*api.*0 of 1`)));
  await setPods(site, ready);
  expect(outcomes(await result)).toEqual({ x: 'created', api: 'created' });
});

test("--wait does not take the last rollout's ready pods for the new one's", async ({ site }) => {
  const api = deployment('api', site.ns, { spec: { replicas: 1 } });
  const first = await waiting(site, [api]);
  await setPods(site, ready);
  await first.result;

  api.spec.template.spec.containers[0].image = 'example.invalid/app:2';
  const { result } = await waiting(site, [api]);
  await eventually(async () => (await admin.list('v1', 'Pod', site.ns)).length === 2);
  await setPods(site, ready);
  expect(outcomes(await result)).toEqual({ api: 'updated' });
});

test.for([
  ['Succeeded', 'created'],
  ['Failed', 'failed not-ready'],
])("--wait ends as soon as a Job's pod has %s", async ([phase, outcome], { site }) => {
  const { result } = await waiting(site, [job('migrate', '', { spec: { backoffLimit: 0 } })]);
  await setPods(site, { phase });
  expect(outcomes(await result)).toEqual({ migrate: outcome });
});

test('--wait fails early on a stalled rollout, and again when nothing has changed', async ({ site }) => {
  const api = deployment('api', '', { spec: { replicas: 1, progressDeadlineSeconds: 1 } });
  for (let attempt = 0; attempt < 2; attempt++) {
    const result = await settled(site.web.apply([api], { wait: true, timeoutMs: 3_600_000 }));
    expect(outcomes(result)).toEqual({ api: 'failed not-ready' });
    expect(messageFor(result, 'api')).toContain('ProgressDeadlineExceeded');
  }
});

test.for([
  ['Ready', 'unchanged'],
  ['Stalled', 'failed not-ready'],
])("--wait ends when a custom resource's %s condition is true", async ([type, outcome], { site }) => {
  const { crd, instance } = customKind();
  const widget = instance('widget', site.ns);
  const set = (condition: object) => admin.patch(widget, { status: { conditions: [condition] } }, 'status');
  await admin.create(crd);
  await site.web.apply([widget]);
  await set({ type: 'Ready', status: 'False', message: 'warming up' });

  const { result, said } = await waiting(site, [widget]);
  expect(said[0]).toContain('warming up');
  await set({ type, status: 'True' });
  expect(outcomes(await result)).toEqual({ widget: outcome });
});

test('at the timeout --wait exits 1, says what is not ready, and leaves the ledger unlocked', async ({
  site,
}) => {
  const api = deployment('api', '', { spec: { replicas: 1 } });
  await site.direct().apply([api]);
  const { code, json } = await site.command(['apply', 'web', '--wait', '--timeout=8s'], [api]);
  expect([code, outcomes(json)]).toEqual([1, { api: 'failed not-ready' }]);
  expect(await site.isLocked()).toBe(false);
});
