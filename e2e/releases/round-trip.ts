import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../support/admin.js';
import type { Installation } from './installation.js';
import { identity } from './manifests.js';

export const report = (step: string, outcome: string) => console.log(`  ${step.padEnd(10)} ${outcome}`);

/** A Job's pod template is immutable, so an upgrade that changes one cannot succeed. */
function changedJobs({ older, newer }: Installation): Json[] {
  const changes = (job: Json, old: Json) =>
    identity(old) === identity(job) && !isDeepStrictEqual(old.spec.template, job.spec.template);
  return newer.objects.filter((job) => job.kind === 'Job' && older.objects.some((old) => changes(job, old)));
}

async function failToUpgrade({ newer, apply, live, recorded }: Installation, jobs: Json[]) {
  const before = await recorded();
  const result = await apply(newer);
  assert.equal(result.code, 1, `An upgrade of immutable Jobs must exit 1.\n${result.stderr}`);

  const failed = result.json.changes.filter(({ action }: Json) => action === 'failed');
  assert.deepEqual(failed.map(identity).sort(), jobs.map(identity).sort(), 'Not just the Jobs failed.');
  for (const { name, message } of failed) {
    assert.match(message, /immutable/);
    assert.ok(result.stderr.includes(name), `The message does not name ${name}:\n${result.stderr}`);
  }
  const after = await recorded();
  assert.deepEqual(after, { ...after, ...before }, 'The ledger lost an entry, or a UID changed.');
  assert.deepEqual(after, await live(), 'The ledger differs from the cluster.');
  return `failed, as it must, on the Jobs ${jobs.map((job) => job.metadata.name).join(', ')}; no entry lost`;
}

export async function roundTrip(installation: Installation) {
  const { older, newer, moveTo, remove } = installation;
  const jobs = changedJobs(installation);
  report('install', await moveTo(older));
  report('upgrade', jobs.length > 0 ? await failToUpgrade(installation, jobs) : await moveTo(newer));
  report('roll back', await moveTo(older));
  report('delete', await remove());
}

/** The newer version on a cluster that has never had its CRDs. */
export async function freshInstall({ newer, moveTo, remove }: Installation) {
  report('new alone', await moveTo(newer));
  report('delete', await remove());
}
