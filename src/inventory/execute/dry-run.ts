import { isAbsent, isRefusal } from '../../kube/errors.js';
import { NAMESPACES, refTo, type Ref } from '../../kube/resource.js';
import { retryOnConflict } from '../../kube/retry.js';
import { describe, isCrd, isSecret, keyOf } from '../../manifest/identity.js';
import { withRemedy } from '../../messages/remedy.js';
import { contains, isLedgerNamespace } from '../member/containers.js';
import { fieldChanges } from '../merge/field-changes.js';
import { isExcused } from '../observe/unreadable.js';
import type { ApplyOptions } from '../options.js';
import type { ApplyOperation, ApplyTask } from '../plan/apply.js';
import type { Wanted } from '../member/wanted.js';
import type { Change } from '../result.js';
import { endsTheRun, ExplainedError, failureOf, StopError } from '../failure.js';
import { missingNamespace } from './ledger-writer.js';
import type { Run } from '../run/run.js';
import { recreates } from './apply-one.js';
import { previewWrite, type Preview } from '../merge/preview.js';
import { checkRecreate, judgeDelete } from './recreate.js';
import type { Schedule } from './schedule.js';
import { valueAt } from '../../manifest/object.js';
import { quotableForms } from '../../messages/mask.js';

/** `actions` tries the objects that would be written. `fields` tries them all, and says how each would change. */
export type DryRunDetail = 'actions' | 'fields';

const ONLY_FULL = {
  message: 'an apply does not see this drift',
  remedy: { goal: 'To repair it', option: 'full', value: true },
};

/** By identity: the change of each member, as the server's dry run judges it. */
export async function serverDryRun(
  run: Run,
  schedule: Schedule,
  applies: readonly ApplyOperation[],
  detail: DryRunDetail,
): Promise<Map<string, Change>> {
  const { wanted, passOptions } = schedule;
  const isEarly = earliness(run, applies, passOptions);
  const changes = new Map<string, Change>();

  const judge = async ({ ref, change, task }: ApplyOperation, one: Wanted): Promise<Change> => {
    const compared = ({ before, after, compares }: Preview, planned: Change = change): Change => {
      if (detail === 'actions' && !compares) return planned;
      if (passOptions.sensitive && isSecret(ref)) run.addSensitive(replacedValues(before, after));
      const fields = fieldChanges(ref, before, after);
      const { action, reason, ...object } = planned;
      if (fields.length === 0) return action === 'updated' ? { action: 'unchanged', ...object } : planned;
      if (detail === 'actions') return planned;
      if (action !== 'unchanged') return { ...planned, fields };
      return {
        ...planned,
        action: 'updated',
        reason: 'drifted',
        message: withRemedy(ONLY_FULL, run.wording),
        fields,
      };
    };
    if (task?.do === 'create' && (task.after ?? task.replaces)) return compared({ after: one.manifest });
    try {
      return compared(await dryRun(run, one, task, passOptions));
    } catch (error) {
      if (task?.do === 'update' && recreates(one, error)) {
        await checkRecreate(run, one);
        await judgeDelete(run, schedule, one, task.live.uid);
        return compared({ after: one.manifest }, { ...change, action: 'created', reason: 'recreated' });
      }
      if (!isEarly(ref, error)) throw withNamespaceRemedy(run, error);
      const message = 'the server cannot check it before the objects that it needs are applied';
      return task ? compared({ after: one.manifest }, { ...change, message }) : change;
    }
  };

  await run.api.client.each(applies, async (operation) => {
    const { ref, change, task } = operation;
    const one = wanted.get(keyOf(ref));
    if (task?.do === 'mark' && task.warning) run.warn(`${describe(ref)}: ${task.warning}`);
    // Another render of the same inputs may have other random values, which no apply would write.
    const idle = task
      ? task.do === 'annotate' || task.do === 'mark'
      : detail === 'actions' || change.reason !== undefined || passOptions.sameInputs;
    if (!one || idle) return;
    try {
      changes.set(keyOf(ref), await judge(operation, one));
    } catch (error) {
      if (error instanceof StopError || endsTheRun(error)) throw error;
      if (isExcused(run.api.client, error)) changes.set(keyOf(ref), byLedgerAlone(operation));
      else {
        const why = failureOf(error);
        const message = withRemedy(why, run.wording);
        changes.set(keyOf(ref), { ...change, action: 'failed', reason: why.reason, message });
      }
    }
  });
  return changes;
}

/** The caller knows only the new values. Other objects may still quote a Secret's old ones. */
function replacedValues(before: unknown, after: unknown): string[] {
  const gone = Object.entries(valueAt(before, 'data') ?? {}).filter(
    ([key, value]) => value !== valueAt(after, 'data', key),
  );
  return quotableForms(gone.map(([, value]) => Buffer.from(String(value), 'base64').toString()));
}

/** An object that may not be read is updated only if its entry shows that its manifest has changed. */
const byLedgerAlone = ({ change, entry }: ApplyOperation): Change =>
  change.action === 'updated' && !entry?.outdated ? { ...change, action: 'unchanged' } : change;

/** The live object and the applied one, at one resourceVersion, so that nobody else's edit shows as ours. */
async function dryRun(
  run: Run,
  wanted: Wanted,
  task: ApplyTask | undefined,
  passOptions: ApplyOptions,
): Promise<Preview> {
  const { ref } = wanted;
  return retryOnConflict(ref.name, async (conflicts) => {
    const live =
      task?.do === 'create' && conflicts === 0 ? undefined : await run.api.client.reader.get(ref, 'whole');
    return previewWrite(run, wanted, live, task, passOptions);
  });
}

function withNamespaceRemedy({ id, wording }: Run, error: unknown): unknown {
  if (!isAbsent(error, id.namespace)) return error;
  const message = withRemedy(missingNamespace(id.namespace), wording);
  return new ExplainedError(failureOf(error).reason, message, { cause: error });
}

/** Whether a dry run failed only because a Namespace, CRD or role of the same input is not there yet. */
function earliness(
  run: Run,
  applies: readonly ApplyOperation[],
  options: ApplyOptions,
): (ref: Ref, error: unknown) => boolean {
  const created = applies.filter(({ task }) => task?.do === 'create').map(({ ref }) => ref);
  const [keys, names] = [new Set(created.map(keyOf)), new Set(created.map(({ name }) => name))];
  const crds = applies.filter(({ ref, task }) => task && isCrd(ref));
  return (ref, error) => {
    if (!isRefusal(error)) return false;
    if (error.code !== 403 && crds.some((crd) => contains(crd.ref, ref))) return true;
    const home = refTo(NAMESPACES, '', ref.namespace);
    if (error.status.details?.kind === 'namespaces') {
      return keys.has(keyOf(home)) || (options.createNamespace === true && isLedgerNamespace(run.id, home));
    }
    const missing = /"([^"]+)" not found|with name (\S+) was found/.exec(error.message);
    return names.has(missing?.[1] ?? missing?.[2] ?? '');
  };
}
