import { adopt } from '../inventory/verbs/adopt.js';
import type { AdoptOptions } from '../inventory/options.js';
import type { Result } from '../inventory/result.js';
import { withRun, type Run } from '../inventory/run/run.js';
import { readMany } from '../kube/read-many.js';
import type { Target } from '../inventory/run/target.js';
import { readLedger } from '../ledger/store.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { find, findLegacy } from './find.js';
import { keeperOf, obstacle, retire, stepsFor } from './retire.js';
import type { AdoptSource } from './source.js';
import { commandsFor } from './steps.js';
import { survey, type Survey } from './survey.js';
import { NoRecordError, textAt, type Legacy } from './tool.js';

/** find → survey → adopt → retire */
export async function migrate(target: Target, source: AdoptSource, options: AdoptOptions): Promise<Result> {
  const from = textAt(source, 'from');
  if (options.retire && from === undefined)
    throw new InputError("--retire removes another tool's record, so it needs --from");
  return withRun(target, options, async (run) => {
    if (from !== undefined) return migrateFrom(run, from, options);
    const found = await find(run.api, source, run.id.namespace);
    const seen = await survey(run, found);
    if (isEmpty(seen)) throw nothingToAdopt(seen, found.gaps);
    const result = await adoptMembers(run, seen, options);
    return found.gaps?.length ? { ...result, notice: unsearched(found.gaps) } : result;
  });
}

async function migrateFrom(run: Run, from: string, options: AdoptOptions): Promise<Result> {
  let legacy: Legacy;
  try {
    legacy = await findLegacy(run.api, from, run.id.namespace);
  } catch (error) {
    if (!(error instanceof NoRecordError && options.retire && (await holds(run, error.left)))) throw error;
    const result = await adoptMembers(run, { live: [], members: [], skipped: [], failed: [] }, options);
    const notice = `${from} has no record, so nothing is left to adopt or retire`;
    return { ...result, notice, retirement: { steps: [], done: true } };
  }

  const seen = await survey(run, legacy);
  const { gaps = [] } = legacy;
  if (isEmpty(seen) && gaps.length === 0 && !(options.retire && legacy.unlabels && (await holds(run))))
    throw nothingToAdopt(seen);
  const keeper = keeperOf(legacy, seen);
  const steps = [...(keeper ? [`# ${keeper}`] : []), ...stepsFor(legacy, seen).flatMap(commandsFor)];
  const adoption = await adoptMembers(run, seen, options, legacy.managers);
  const result = { ...adoption, retirement: { steps, done: false } };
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
    const reason = obstacle(legacy, seen, result);
    return reason ? unretired(reason) : result;
  }
  return retire(run, from, result).then(
    () => ({ ...result, retirement: { steps, done: true } }),
    (error: unknown) => unretired(messageOf(error)),
  );
}

async function adoptMembers(
  run: Run,
  { members, skipped, failed }: Survey,
  options: AdoptOptions,
  managers: string[] = [],
): Promise<Result> {
  const refs = members.map(({ ref }) => ref);
  const result: Result =
    refs.length > 0
      ? await adopt(run, refs, options, managers)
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
async function holds({ api, id }: Run, like: NoRecordError['left'] = () => true): Promise<boolean> {
  const entries = (await readLedger(api.client, id))?.entries.values() ?? [];
  const reads = await readMany(api, entries, 'metadata', ({ metadata }) => like(metadata));
  return [...reads.values()].some((read) => read.state === 'live' && read.object);
}

const isEmpty = ({ members, failed }: Survey): boolean => members.length + failed.length === 0;

const unsearched = (gaps: string[]): string => `some objects may have been missed: ${gaps.join('; ')}`;

function nothingToAdopt({ skipped }: Survey, gaps: string[] = []): InputError {
  return new InputError([
    `there is nothing to adopt${skipped.length > 0 ? '' : ': no object was found'}`,
    ...gaps,
    ...skipped.map((object) => `${describe(object)}: ${object.message}`),
  ]);
}
