import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { OwnerQueue } from '../../src/operator/controller/queue.js';
import { retryPauseMs } from '../../src/operator/reconcile/step/retry-state.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const owner = (uid, namespace = 'a', metadata = {}) => ({
  metadata: { uid, name: uid, namespace, ...metadata },
});

test("one tenant's hanging renders leave room for other tenants, and for its own deletions", async () => {
  const started = [];
  const queue = new OwnerQueue(2, async ({ metadata }, signal, { yieldWorker }) => {
    started.push(metadata.uid);
    await yieldWorker(new Promise((resolve) => signal.addEventListener('abort', resolve)));
  });
  for (let index = 0; index < 500; index++) queue.set(owner(`hang-${index}`), 'owner');
  await vi.advanceTimersByTimeAsync(0);
  expect(started.splice(0)).toHaveLength(32);
  queue.set(owner('healthy', 'b'), 'owner');
  queue.set(owner('hang-499', 'a', { deletionTimestamp: 'now' }), 'owner');
  await vi.advanceTimersByTimeAsync(0);
  expect(started.sort()).toEqual(['hang-499', 'healthy']);
  await queue.stop();
});

test('drift goes ahead of the owners that only wait for a resync', async () => {
  const started = [];
  const queue = new OwnerQueue(1, async ({ metadata }) => {
    started.push(metadata.uid);
    await new Promise((resolve) => setTimeout(resolve, 100));
  });
  for (let index = 0; index < 100; index++) queue.set(owner(`${index}`), 'timer');
  await vi.advanceTimersByTimeAsync(50);
  queue.wake('99', 'watch');
  await vi.runAllTimersAsync();
  expect(started.indexOf('99')).toBeLessThan(3);
  expect(started).toHaveLength(100);
});

test('a controller that undoes each repair gets about one step a second', async () => {
  let steps = 0;
  const queue = new OwnerQueue(1, async () => void (steps++, queue.wake('w', 'watch')));
  await vi.advanceTimersByTimeAsync(60_000);
  queue.set(owner('w'), 'owner');
  await vi.advanceTimersByTimeAsync(60_000);
  expect(steps).toSatisfy((count) => count >= 60 && count <= 82);
  await queue.stop();
  expect(vi.getTimerCount()).toBe(0);
});

test('an interval of months is not taken for none', async () => {
  const handle = vi.fn(async () => 90 * 24 * 3600_000);
  const queue = new OwnerQueue(1, handle);
  queue.set(owner('w'), 'owner');
  await vi.advanceTimersByTimeAsync(3600_000);
  expect(handle).toHaveBeenCalledTimes(1);
});

test('backoff starts under a second and never passes a minute', () => {
  expect(retryPauseMs(1)).toBeLessThan(1000);
  expect(retryPauseMs(5000)).toSatisfy((ms) => ms >= 48_000 && ms <= 60_000);
});
