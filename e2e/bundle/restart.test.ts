import { expect, onTestFinished, test } from 'vitest';
import { fiveKinds, ownPlane, testProxy } from '../support/index.js';
import { bundle, inline, installOperator, reaches, refusedToOperator } from '../support/operator.js';
import { startOperator, tenant } from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;

test('after a restart, a Bundle of ten members costs at most four requests, and no write', async () => {
  const access = await installOperator(plane);
  const ns = await tenant(plane);
  const first = await startOperator(access);
  onTestFinished(async () => void (await first.kill()));
  await reaches(admin, await admin.create(bundle('web', ns, inline(...fiveKinds(10)))), 'Applied');
  await first.stop();

  const proxy = await testProxy(access);
  const second = await startOperator(proxy, ['--log-level', 'debug']);
  onTestFinished(async () => void (await second.kill()));
  await second.stepsPass(ns, 1);
  // Its ledger and its account have the namespace in their names too. The lists are for all Bundles.
  const own = proxy.seen(({ path, body }) => `${path} ${body}`.includes(ns));
  expect(own.length).toSatisfy((requests) => requests > 0 && requests <= 4);
  expect([own.filter(({ write }) => write), refusedToOperator(proxy)]).toEqual([[], []]);
});
