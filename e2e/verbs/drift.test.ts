import { expect, test } from 'vitest';
import {
  admin,
  deployment,
  eventually,
  manifestFile,
  secret,
  service,
  succeed,
  testProxy,
} from '../support/index.js';

async function applied() {
  const namespace = await admin.namespace();
  const proxy = await testProxy();
  const objects = [secret, deployment, service].map((build) => build('api', namespace));
  const command = (...args: string[]) => proxy.inventory([...args, 'web', '-n', namespace, '-o', 'json']);
  const apply = () => succeed(command('apply', '-f', manifestFile(objects)));
  async function states() {
    const { json } = await succeed(command('list'));
    return Object.fromEntries(json.entries.map(({ kind, state }) => [kind, state]));
  }
  await apply();
  return { proxy, objects, command, apply, states };
}

const allPresent = { Secret: 'present', Deployment: 'present', Service: 'present' };

test('an edited Secret, a scaled Deployment and a deleted Service are listed, then repaired', async () => {
  const { objects, command, apply, states } = await applied();
  const [password, workload, endpoint] = objects;
  await admin.patch(password, { data: { password: btoa('edited') } });
  await admin.patch(workload, { spec: { replicas: 3 } }, 'scale');
  await admin.delete(endpoint);

  expect(await states()).toEqual({ Secret: 'drifted', Deployment: 'drifted', Service: 'missing' });
  expect((await command('list', '--check')).code).toBe(1);

  await apply();

  expect(atob((await admin.get(password)).data.password)).toBe(password.stringData.password);
  expect((await admin.get(workload)).spec.replicas).toBe(0);
  expect((await admin.get(endpoint)).spec.selector).toEqual(endpoint.spec.selector);
  expect(await states()).toEqual(allPresent);
  expect((await command('list', '--check')).code).toBe(0);
});

test('a foreign label or a status update is not drift', async () => {
  const { proxy, objects, apply, states } = await applied();
  const workload = objects[1];
  await eventually(async () => (await admin.get(workload)).status.observedGeneration > 0);
  await admin.patch(workload, { status: { collisionCount: 1 } }, 'status');
  for (const object of objects) await admin.patch(object, { metadata: { labels: { team: 'payments' } } });
  proxy.reset();

  expect(await states()).toEqual(allPresent);
  await apply();
  expect(proxy.writes()).toEqual([]);
});
