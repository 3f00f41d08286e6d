import assert from 'node:assert/strict';
import type { Admin, Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { fiveKinds, ledgerOf } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { ours, steps, type Contender, type Step, type Work } from './contenders.js';
import { count } from './format.js';
import { inNamespace, median, quiet, seconds } from './measure.js';

export type Round = Partial<Record<Step, { seconds: number; peakBytes: number; ledgerBytes: number }>>;

export const workOf = (all: Json[]): Work => ({
  namespace: all[0].metadata.namespace,
  all,
  kept: all.slice(0, all.length / 2),
});

export const stepName = (step: Step, objects: number) =>
  step === 'unchanged' ? 'apply again, unchanged' : `${step} ${count(objects / (step === 'create' ? 1 : 2))}`;

export const medianSeconds = (rounds: Round[], step: Step) =>
  median(rounds.map((round) => round[step]?.seconds ?? NaN));
export const peakBytes = (rounds: Round[], step: Step) =>
  Math.max(...rounds.map((round) => round[step]!.peakBytes));

/** A time counts only if the step did its work. */
async function verify(admin: Admin, { all, kept }: Work, step: Step) {
  const expected = { create: all, unchanged: all, prune: kept, delete: [] }[step];
  const names = (objects: Json[]) => objects.map(({ metadata }) => metadata.name).sort();
  for (const kind of new Set(all.map((object) => object.kind))) {
    const ofKind = all.filter((object) => object.kind === kind);
    const wanted = new Set(names(ofKind));
    const live = names(await admin.listMetadata(ofKind[0])).filter((name) => wanted.has(name));
    assert.deepEqual(live, names(expected.filter((object) => object.kind === kind)), `${kind}s at ${step}`);
  }
}

async function ledgerBytes(admin: Admin, namespace: string) {
  const { data = {}, binaryData = {} } = (await admin.get(ledgerOf('bench', namespace))) ?? {};
  const sizes = (values: Record<string, string>, encoding: BufferEncoding) =>
    Object.values(values).map((value) => Buffer.byteLength(value, encoding));
  return [...sizes(data, 'utf8'), ...sizes(binaryData, 'base64')].reduce((sum, size) => sum + size, 0);
}

/** One contender through the four steps, each begun on a quiet cluster. */
export async function timeRound(plane: Plane, contender: Contender, work: Work): Promise<Round> {
  const prepared = contender(plane, work);
  const round: Round = {};
  for (const step of steps.filter((name) => prepared[name])) {
    await quiet(plane.admin);
    round[step] = {
      seconds: await seconds(prepared[step]!),
      peakBytes: prepared.peakBytes?.() ?? 0,
      ledgerBytes: await ledgerBytes(plane.admin, work.namespace),
    };
    await verify(plane.admin, work, step);
  }
  return round;
}

/** Our requests at each step, in a run of their own, since the proxy takes time. */
export async function countRequests(plane: Plane, work: Work) {
  const proxy = await startProxy(plane);
  const prepared = ours(proxy, work);
  const requests = {} as Record<Step, number>;
  for (const step of steps) {
    proxy.reset();
    await prepared[step]!();
    requests[step] = proxy.requests.length;
  }
  proxy.close();
  return requests;
}

export const withFiveKinds = <T>(plane: Plane, objects: number, use: (work: Work) => Promise<T>) =>
  inNamespace(plane.admin, (namespace) => use(workOf(fiveKinds(objects, namespace))));
