import type { Admin, Json } from '../support/admin.js';
import { eventually } from '../support/eventually.js';
import { duration } from './format.js';
import { seconds } from './measure.js';

const DRIFTS = 100;

/** Edits or deletes a member made by `configMap`, and gives the seconds until it is repaired. */
export async function repairTime(admin: Admin, member: Json, drift: 'edit' | 'delete'): Promise<number> {
  await (drift === 'delete' ? admin.delete(member) : admin.patch(member, { data: { key: 'drifted' } }));
  const isRepaired = async () => (await admin.get(member))?.data.key === 'value';
  return seconds(() => eventually(isRepaired, { timeoutMs: 120_000, everyMs: 10 }));
}

/** A table row. No member drifts twice, because the operator slows down for one that keeps drifting. */
export async function driftRow(admin: Admin, members: Json[]): Promise<string[]> {
  const stride = Math.ceil(members.length / DRIFTS);
  const repairs: number[] = [];
  for (let at = 0; at < members.length; at += stride) {
    repairs.push(await repairTime(admin, members[at], repairs.length % 2 ? 'delete' : 'edit'));
  }
  const p95 = repairs.toSorted((a, b) => a - b)[Math.ceil(repairs.length * 0.95) - 1];
  return [`drift to repair, 95th percentile of ${repairs.length}`, duration(p95)];
}
