import { setTimeout as sleep } from 'node:timers/promises';
import type { Plane } from '../support/control-plane.js';
import { customKind } from '../support/objects.js';
import { withControlPlane } from '../support/script.js';
import {
  concurrently,
  deleteEmptyNamespaces,
  unchangedOverNamespaces,
  unchangedWithHeldNamespaces,
  waitForDeployments,
} from '../support/shapes.js';
import { count, table } from './format.js';
import { objectCount } from './measure.js';

const CUSTOM_KINDS = 150;

const addKinds = ({ admin }: Plane) =>
  concurrently(
    Array.from({ length: CUSTOM_KINDS }, () => customKind().crd),
    (crd) => admin.create(crd),
  );

export async function benchShapes(): Promise<string> {
  const many = (objectCount * 3) / 10;
  const rows = await withControlPlane(async (plane) => [
    [`unchanged apply, ${many} namespaces × 3 objects`, await unchangedOverNamespaces(plane, many)],
    [
      `\`--wait\` for 20 s on ${many} Deployments in 25 namespaces`,
      await waitForDeployments(plane, many, 25, () => sleep(20_000)),
    ],
  ]);
  const crowded = await withControlPlane(async (plane) => {
    await addKinds(plane);
    return [
      [
        `unchanged apply with 10 held Namespaces, ${CUSTOM_KINDS} custom kinds`,
        await unchangedWithHeldNamespaces(plane, 10),
      ],
      [
        `delete ${many} empty Namespaces, ${CUSTOM_KINDS} custom kinds`,
        await deleteEmptyNamespaces(plane, many),
      ],
    ];
  });
  return table(
    ['work', 'requests'],
    [...rows, ...crowded].map(([work, requests]) => [work, count(Number(requests))]),
  );
}
