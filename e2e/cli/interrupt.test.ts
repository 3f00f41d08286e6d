import { expect, test } from 'vitest';
import {
  admin,
  configMap,
  eventually,
  inventory,
  manifestFile,
  succeed,
  testProxy,
} from '../support/index.js';

test.each(['SIGINT', 'SIGTERM'] as const)(
  '%s stops a run, which saves its ledger and unlocks it',
  async (signal) => {
    const namespace = await admin.namespace();
    const held = configMap('held', namespace, { metadata: { finalizers: ['example.com/hold'] } });
    await succeed(
      inventory(['apply', 'web', '-n', namespace, '-f', manifestFile([held, configMap('free')])]),
    );

    const running = inventory(['delete', 'web', '-n', namespace, '-o', 'json']);
    await eventually(() => expect(running.output.stderr).toContain('example.com/hold'));
    const { code, json, stderr } = await running.kill(signal);

    expect(code).toBe(1);
    expect(stderr).toContain(`error: the run was aborted; ConfigMap ${namespace}/held: terminating`);
    expect(json.changes).toContainEqual(expect.objectContaining({ name: 'held', action: 'failed' }));
    const listing = (await inventory(['list', 'web', '-n', namespace, '-o', 'json'])).json;
    expect(listing.lock).toBeUndefined();
    expect(listing.entries).toMatchObject([{ name: 'held', state: 'terminating' }]);
  },
);

test('a second interrupt ends a run that cannot reach the cluster to unlock', async () => {
  const namespace = await admin.namespace();
  const proxy = await testProxy();
  const member = (): boolean => proxy.seen({ method: 'PATCH' }).length > 0;
  const hung = proxy.rule({ match: ({ method }) => method === 'PATCH' || member(), fault: 'hang' });
  const running = proxy.inventory(['apply', 'web', '-n', namespace, '-f', manifestFile([configMap('a')])]);
  await eventually(() => hung.hits > 0);

  void running.kill('SIGINT');
  await eventually(() => expect(running.output.stderr).toContain('Interrupt again'));
  expect((await running.kill('SIGINT')).code).toBe(130);
});
