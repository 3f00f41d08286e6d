import { isRefusal, isStale } from '../../kube/errors.js';
import { NAMESPACES, refTo, type Ref, type Stored } from '../../kube/resource.js';
import { serverSideApply } from '../../kube/write.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import type { JsonObject } from '../../manifest/object.js';
import { bodyOf, CONFLICTS, recreates } from './apply-one.js';
import { mayRecreate } from './recreate.js';
import { endsTheRun, failureOf, StopError } from '../run/failure.js';
import { fieldChanges } from '../member/field-changes.js';
import { withLiveValues } from '../member/ignore-fields.js';
import type { ApplyOptions } from '../options.js';
import { contains, isLedgerNamespace } from '../plan/order.js';
import type { ApplyOperation } from '../plan/apply.js';
import type { PruneOperation, Pruning } from '../plan/prune.js';
import { withheld } from '../observe/for-prune.js';
import type { Wanted, WantedSet } from '../plan/resolve.js';
import type { Change } from '../result.js';
import type { Run } from '../run/run.js';

/** `verdicts` tries the objects that would be written. `fields` tries them all, and says how each would change. */
export type Rehearsal = 'verdicts' | 'fields';

/** The changes of an apply, as the server's dry run judges them. */
export async function rehearse(
  run: Run,
  wanted: WantedSet,
  pruning: Pruning,
  applies: readonly ApplyOperation[],
  drops: readonly PruneOperation[],
  options: ApplyOptions,
  rehearsal: Rehearsal,
): Promise<Change[]> {
  const isEarly = earliness(run, applies, options);
  const changes = new Map(applies.map((operation) => [operation, operation.change]));

  const judge = async ({ ref, change, task }: ApplyOperation, one: Wanted): Promise<Change> => {
    const compared = (live: Stored | undefined, applied: JsonObject, planned: Change = change): Change => {
      if (rehearsal === 'verdicts') return planned;
      const fields = fieldChanges(ref, live, applied);
      const { action, reason, ...object } = planned;
      if (fields.length === 0) return action === 'updated' ? { action: 'unchanged', ...object } : planned;
      if (action !== 'unchanged') return { ...planned, fields };
      return {
        ...planned,
        action: 'updated',
        reason: 'drifted',
        message: 'only --full repairs this',
        fields,
      };
    };
    if (task?.do === 'create' && task.after) return compared(undefined, one.manifest);
    try {
      return compared(...(await dryRun(run, one, task?.do === 'create')));
    } catch (error) {
      if (task?.do === 'update' && recreates(one, error)) {
        await mayRecreate(run, pruning, one);
        return compared(undefined, one.manifest, { ...change, action: 'created', reason: 'recreated' });
      }
      if (!isEarly(ref, error)) throw error;
      const message = 'the server cannot check it before the objects that it needs are applied';
      return task ? compared(undefined, one.manifest, { ...change, message }) : change;
    }
  };

  await run.api.client.each(applies, async (operation) => {
    const { ref, change, task } = operation;
    const one = wanted.get(keyOf(ref));
    const idle = task ? task.do === 'annotate' : rehearsal === 'verdicts' || change.reason !== undefined;
    if (!one || idle) return;
    try {
      changes.set(operation, await judge(operation, one));
    } catch (error) {
      if (error instanceof StopError || endsTheRun(error)) throw error;
      changes.set(operation, { ...change, action: 'failed', ...failureOf(error) });
    }
  });
  const applied = [...changes.values()].every(({ action }) => action !== 'failed');
  return [
    ...changes.values(),
    ...drops.map((operation) => (applied ? operation : withheld(pruning, operation)).change),
  ];
}

/** The live object and the applied one, at one resourceVersion, so that nobody else's edit shows as ours. */
async function dryRun(
  { id, api }: Run,
  wanted: Wanted,
  creates: boolean,
): Promise<[Stored | undefined, Stored]> {
  const { ref, manifest } = wanted;
  for (let conflicts = 0; ; conflicts++) {
    const live = creates ? undefined : await api.client.reader.get(ref, 'whole');
    const fields = live ? withLiveValues(manifest, live) : manifest;
    const body = bodyOf(id, wanted, fields, { resourceVersion: live?.metadata.resourceVersion });
    try {
      return [live, await serverSideApply(api.client, ref, body, { dryRun: true, depth: 'whole' })];
    } catch (error) {
      if (!live || !isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
    }
  }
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
