import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { mayMatch } from '../../src/operator/controller/cache/label-selector.js';
import { Fights } from '../../src/operator/reconcile/step/fights.js';
import { RetryState } from '../../src/operator/reconcile/step/retry-state.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a backoff grows across the waiting steps between failures, and not with each sight of one failure', () => {
  const retry = new RetryState();
  const pauses = [1, 2, 3, 4].map(() => {
    expect(retry.isDue(performance.now())).toBe(true);
    retry.afterWaiting(true, true);
    expect(retry.isDue(performance.now())).toBe(false);
    const pauseMs = retry.afterFailure(false);
    expect(retry.afterFailure(false)).toBe(pauseMs);
    vi.advanceTimersByTime(pauseMs);
    return pauseMs;
  });
  expect(pauses[3]).toBeGreaterThan(6 * pauses[0]);
});

/** Undoes each repair of one member at once, for this long. */
function fightFor(ms, members) {
  const fights = new Fights();
  const member = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'a', name: 'b' };
  const others = Array(members - 1).fill({ action: 'unchanged' });
  let repairs = 0;
  for (const endAt = performance.now() + ms; performance.now() < endAt; repairs++) {
    fights.observe([{ ...member, action: 'updated', reason: 'drifted' }, ...others], () => undefined);
    vi.advanceTimersByTime(fights.pausedUntil({ ...member, group: '' }) - performance.now() + 50);
  }
  return { repairs, message: fights.news.message };
}

test('a fight that goes on for ten minutes costs about two repairs a minute', () => {
  const { repairs, message } = fightFor(600_000, 1);
  expect(repairs).toSatisfy((count) => count > 20 && count < 40);
  expect(message).toContain('another controller keeps changing ConfigMap a/b');
});

test('a fight in a large inventory slows down sooner, and is told of as soon as it does', () => {
  expect([fightFor(30_000, 1).repairs, fightFor(30_000, 3000).repairs]).toEqual([14, 7]);
  expect(fightFor(1000, 3000)).toEqual({ repairs: 3, message: expect.stringContaining('keeps changing') });
});

test.each([
  [undefined, true],
  ['app=shop, tier', true],
  ['app==shop,!canary,tier!=db', true],
  ['app in (a, b),tier notin (c)', true],
  ['app=other', false],
  ['app in (shop, b),canary', false],
  ['!tier', false],
  ['app!=shop', false],
])('the selector %s lets a change wake its owner: %s', (selector, wakes) => {
  expect(mayMatch(selector, { app: 'shop', tier: 'web' })).toBe(wakes);
});
