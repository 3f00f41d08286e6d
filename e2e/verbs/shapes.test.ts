import { expect, test } from 'vitest';
import { ownPlane } from '../support/index.js';
import {
  adoptUnderConflicts,
  deleteEmptyNamespaces,
  unchangedOverNamespaces,
  unchangedWithHeldNamespaces,
  waitForDeployments,
} from '../support/shapes.js';

// What a cluster-wide list costs depends on all else that is in the cluster.
const plane = await ownPlane();

test.concurrent('an unchanged apply over many namespaces reads each kind once', async () => {
  expect(await unchangedOverNamespaces(plane, 40)).toBeLessThanOrEqual(15);
});

test.concurrent('an unchanged apply does not search ten held Namespaces again', async () => {
  expect(await unchangedWithHeldNamespaces(plane, 10)).toBeLessThanOrEqual(30);
});

test.concurrent('the other ledgers are searched once, however many objects conflict', async () => {
  expect(await adoptUnderConflicts(plane, 5)).toBe(1);
});

test('deleting many Namespaces lists each kind once a batch, and not once a Namespace', async () => {
  // A look into each would take 20 × 2 looks × more than 25 kinds.
  expect(await deleteEmptyNamespaces(plane, 20)).toBeLessThan(300);
});

test('a wait costs by kind, not by member', async () => {
  expect(await waitForDeployments(plane, 60, 5, async () => undefined)).toBeLessThan(30);
});
