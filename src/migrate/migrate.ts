import { spell } from '../inventory/member/spelling.js';
import type { AdoptOptions } from '../inventory/options.js';
import type { Result } from '../inventory/result.js';
import { withRun, type Run } from '../inventory/run/run.js';
import type { Target } from '../inventory/run/target.js';
import { adopt } from '../inventory/verbs/adopt.js';
import { readMany } from '../kube/read-many.js';
import { readLedger } from '../ledger/store.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { textAt, valueAt } from '../manifest/object.js';
import { classifyCandidates, type Classified } from './classify.js';
import { findCandidates, readLegacyRecord } from './find.js';
import { annotationsFor, intentWarnings } from './intent.js';
import { planAdoptedHooks } from './adopted-hooks.js';
import { NoRecordError, type LegacyRecord } from './legacy-record.js';
import { withoutManaged } from './managed.js';
import { adoptInventory } from './rename.js';
import { recreatorOf, retire, stepsFor, whyNotRetire } from './retire.js';
import { commandsFor } from './retirement-steps.js';
import type { AdoptSource } from './source.js';

const INVENTORY = 'inventory:';

/** Finds the source's candidates, checks each against the cluster, adopts the members, and retires the old tool. */
export async function migrate(target: Target, source: AdoptSource, options: AdoptOptions): Promise<Result> {
  const from = textAt(source, 'from');
  if (options.retire && from === undefined)
    throw new InputError("retire removes another tool's record, so the source must be { from }");
  return withRun(target, options, async (run) => {
    if (from?.startsWith(INVENTORY)) return adoptInventory(run, from.slice(INVENTORY.length), options);
    if (from !== undefined) return migrateFrom(run, from, options);
    const found = await findCandidates(run, source);
    const classified = await withoutManaged(run, await classifyCandidates(run, found), options);
    // A second search finds nothing that the first has adopted.
    const done = async (): Promise<boolean> =>
      valueAt(source, 'untracked') === true && (await readLedger(run.ledgers, run.id)) !== undefined;
    if (isEmpty(classified) && !(await done())) throw nothingToAdopt(classified, found.gaps);
    const result = await adoptMembers(run, classified, options);
    return found.gaps?.length ? { ...result, notice: unsearched(found.gaps) } : result;
  });
}

async function migrateFrom(run: Run, from: string, options: AdoptOptions): Promise<Result> {
  let legacy: LegacyRecord;
  try {
    legacy = await readLegacyRecord(run.api, from, run.id.namespace);
  } catch (error) {
    if (!(error instanceof NoRecordError && options.retire && (await hasMemberLike(run, error.left))))
      throw error;
    const result = await adoptMembers(run, { members: [], skipped: [], failed: [] }, options);
    const notice = `${from} has no record, so nothing is left to adopt or retire`;
    return { ...result, notice, retirement: { steps: [], done: true } };
  }

  const classified = await classifyCandidates(run, legacy);
  const { gaps = [] } = legacy;
  const notice = unlistedNotice(run, legacy);
  if (
    isEmpty(classified) &&
    gaps.length === 0 &&
    !(options.retire && legacy.unlabels && (await hasMemberLike(run)))
  )
    throw nothingToAdopt(classified);
  const recreator = recreatorOf(legacy, classified);
  const steps = [
    ...(recreator ? [`# ${recreator}`] : []),
    ...stepsFor(legacy, classified).flatMap(commandsFor),
  ];
  const adoption = await adoptMembers(run, classified, options, legacy);
  const result = { ...adoption, ...(notice && { notice }), retirement: { steps, done: false } };
  if (!result.ok) return result;
  // A selector is a best effort. A record promises all of its members.
  if (gaps.length > 0) return { ...result, ok: false, error: unsearched(gaps) };
  if (!options.retire) return result;

  const unretired = (why: string): Result => ({
    ...result,
    ok: false,
    error: `${from} is not retired: ${why}`,
  });
  if (options.dryRun) {
    const reason = whyNotRetire(legacy, classified, result);
    return reason ? unretired(reason) : result;
  }
  return retire(run, from, result).then(
    () => ({ ...result, retirement: { steps, done: true } }),
    (error: unknown) => unretired(messageOf(error)),
  );
}

export async function adoptMembers(
  run: Run,
  { members, skipped, failed }: Pick<Classified, 'members' | 'skipped' | 'failed'>,
  options: AdoptOptions,
  { managers, forbids, deleteHooks, notCarried = [] }: Partial<LegacyRecord> = {},
): Promise<Result> {
  for (const warning of [...intentWarnings(members, forbids), ...notCarried]) run.warn(warning);
  const objects = members.map((member) => ({
    ...member,
    annotations: annotationsFor(member, forbids?.(member)),
  }));
  const result: Result =
    members.length > 0
      ? await adopt(run, objects, options, {
          managers,
          planHooks: deleteHooks && ((ledger) => planAdoptedHooks(run, ledger, deleteHooks)),
        })
      : { inventory: run.id, ok: true, changes: [], ...(options.dryRun && { dryRun: true }) };
  for (const change of failed) run.emit({ type: 'change', change });
  return {
    ...result,
    ok: result.ok && failed.length === 0,
    changes: [...result.changes, ...failed],
    skipped,
  };
}

/** Whether the inventory has such a member: the sign that an earlier run got as far as retiring. */
async function hasMemberLike({ api, id }: Run, like: NoRecordError['left'] = () => true): Promise<boolean> {
  const entries = (await readLedger(api.client, id))?.entries.values() ?? [];
  const reads = await readMany(api, entries, 'metadata', ({ metadata }) => like(metadata));
  return [...reads.values()].some((read) => read.state === 'live' && read.object);
}

function unlistedNotice({ id }: Run, { unlisted }: LegacyRecord): string | undefined {
  if (!unlisted?.refs.length) return undefined;
  const { what, refs, caution } = unlisted;
  const command = `inventory adopt ${id.name} -n ${id.namespace} ${refs.map((ref) => spell(ref, id.namespace)).join(' ')}`;
  return `${what}, so ${refs.length} of its objects stay untracked. To take them:\n${command}\n${caution}`;
}

const isEmpty = ({ members, failed }: Classified): boolean => members.length + failed.length === 0;

const unsearched = (gaps: string[]): string => `some objects may have been missed: ${gaps.join('; ')}`;

function nothingToAdopt({ skipped }: Classified, gaps: string[] = []): InputError {
  return new InputError([
    `there is nothing to adopt${skipped.length > 0 ? '' : ': no object was found'}`,
    ...gaps,
    ...skipped.map((object) => `${describe(object)}: ${object.message}`),
  ]);
}
