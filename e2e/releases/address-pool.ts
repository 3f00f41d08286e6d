import assert from 'node:assert/strict';
import type { Json } from '../support/admin.js';
import { eventually } from '../support/eventually.js';
import { object } from '../support/objects.js';
import { succeed } from '../support/process.js';
import type { Installation } from './installation.js';
import { report } from './round-trip.js';

const crd = 'addresspools.metallb.io';
const handMade = object('metallb.io/v1beta1', 'AddressPool', 'office', 'metallb-system', {
  spec: { protocol: 'layer2', addresses: ['192.0.2.0/24'] },
});

/** MetalLB 0.14 drops the AddressPool CRD, whose deletion would take the user's pools with it. */
export async function handMadePoolSurvives({ admin, older, newer, apply, moveTo, remove }: Installation) {
  await moveTo(older);
  // No pod answers for the admission webhook here.
  await admin.delete(older.objects.find(({ kind }) => kind === 'ValidatingWebhookConfiguration'));
  const pool = await eventually(() => admin.create(handMade));

  const { json } = await succeed(apply(newer));
  const { action, reason, message } = json.changes.find(({ name }: Json) => name === crd);
  assert.deepEqual({ action, reason }, { action: 'held', reason: 'in-use' });
  assert.match(message, /office/);
  assert.deepEqual(await admin.get(pool), pool, 'The pool did not survive untouched.');
  report('with pool', `${crd} held: ${message}`);

  await admin.delete(pool);
  report('pool gone', await moveTo(newer));
  report('delete', await remove());
}
