import { readMany } from '../../kube/read-many.js';
import { retryOnConflict } from '../../kube/retry.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf, type LedgerOwner } from '../../ledger/format.js';
import { InputError } from '../../manifest/errors.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { unmark } from '../execute/unmark.js';
import { endsTheRun, failureOf, StopError } from '../failure.js';
import { traceOwners } from '../observe/owners.js';
import { liveOf } from '../observe/live.js';
import { nothingObserved, presentIn } from '../observe/observed.js';
import type { RunOptions } from '../options.js';
import { withDependents } from '../plan/dependents.js';
import { resultFor, type ObjectResult } from '../plan/operation.js';
import type { Result } from '../result.js';
import { withRun, type Run } from '../run/run.js';
import { kindSpellings, parseSpelling, resolveSpelling } from '../member/spelling.js';
import type { Target } from '../run/target.js';
import { transact } from '../execute/pass.js';

/** Takes entries out of the ledger, and our marks off their objects. */
export function release(
  target: Target,
  members: readonly string[] | 'all',
  options: RunOptions,
): Promise<Result> {
  return withRun(target, options, async (run) => {
    if (members.length === 0) throw new InputError('name the members to release, or release them all');
    const found = { ledger: false };
    const result = await transact(run, 'release', async (entries, ledger) => {
      found.ledger = ledger !== undefined;
      if (!ledger && members !== 'all') throw new InputError(`there is no inventory ${nameOf(run.id)}`);
      const chosen = members === 'all' ? [...entries.values()] : await choose(run, entries, members);
      const operations = chosen.map((entry) => ({
        ...resultFor(entry, 'released', entry, { reason: 'requested' }),
        task: (locked: Run) => releaseOne(locked, entry, run.owner ?? ledger?.owner),
      }));
      return {
        operations,
        entries: members === 'all' ? entries : await ownersRemembering(run, entries, chosen),
        final: members === 'all',
      };
    });
    return found.ledger ? result : { ...result, notice: `there is no inventory ${nameOf(run.id)}` };
  });
}

async function ownersRemembering({ id, api }: Run, entries: Entries, leaving: Entry[]): Promise<Entries> {
  const observed = { ...nothingObserved(id), reads: await readMany(api, leaving, 'metadata', liveOf) };
  const ownersByUid = await traceOwners(api, observed.ownersByUid, presentIn(observed, leaving));
  return withDependents({ ...observed, ownersByUid }, entries, leaving);
}

/** This is the way out for a member that cannot be read or changed, so neither may stand in its way. */
async function releaseOne(
  { id, api, warn }: Run,
  entry: Entry,
  owner: LedgerOwner | undefined,
): Promise<ObjectResult> {
  let referenced: boolean | undefined;
  try {
    await retryOnConflict(entry.name, async () => {
      const catalog = await api.discovery.catalog(api.client);
      if (catalog.outage(entry.group)) return;
      const ref = { ...entry, ...catalog.find(entry.group, entry.kind) };
      const stored = await api.client.reader.get(ref, 'metadata');
      const live = stored && liveOf(stored, ref);
      referenced = live?.owners.some(({ uid }) => uid === owner?.uid);
      if (live) await unmark(api.client, nothingObserved(id, owner), ref, live);
    });
  } catch (error) {
    // With its ownerReference, a released member would be deleted with the owner.
    if (error instanceof StopError || endsTheRun(error) || referenced) throw error;
    warn(`${describe(entry)} may still have its marks: ${failureOf(error).message}`);
  }
  return resultFor(entry, 'released', undefined, { uid: entry.uid, reason: 'requested' });
}

async function choose(run: Run, entries: Entries, members: readonly string[]): Promise<Entry[]> {
  const chosen = new Set<Entry>();
  const problems: string[] = [];
  for (const text of members) {
    const { kind, namespace, name } = parseSpelling(text);
    const named = [...entries.values()].filter(
      (entry) => entry.name === name && (namespace ?? entry.namespace) === entry.namespace,
    );
    // The ledger's own words come first: the cluster may no longer serve the kind.
    let matches = named.filter((entry) => kindSpellings(entry).includes(kind.toLowerCase()));
    if (matches.length === 0 && named.length > 0) {
      const ref = await resolveSpelling(run.api, text, run.id.namespace);
      matches = named.filter((entry) => keyOf({ ...ref, namespace: entry.namespace }) === keyOf(entry));
    }
    const local = matches.filter((entry) => entry.namespace === run.id.namespace);
    const [match, ...others] = local.length > 0 ? local : matches;
    if (!match) problems.push(`${text} is not a member of ${nameOf(run.id)}`);
    else if (others.length === 0) chosen.add(match);
    else
      problems.push(
        `${text} could be ${[match, ...others].map(describe).join(' or ')}: write KIND.GROUP/NAMESPACE/NAME`,
      );
  }
  if (problems.length > 0) throw new InputError(problems);
  return [...chosen];
}
