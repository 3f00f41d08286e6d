import { readLedger } from '../ledger/store.js';
import { ACCOUNTS, accountStands } from './account.js';
import type { Rendered, Settings } from './hooks.js';
import { PATIENCE_MS, patiently } from './patience.js';
import { contextOf, render } from './render.js';
import { untilAborted } from './signals.js';
import { writeReady } from './status.js';
import { homeOf, inventoryOf, runOptions, type Task } from './task.js';
import { applied, failure, unfinished, type Verdict } from './verdict.js';

/** Preflight, render, apply. Undefined if the owner was deleted meanwhile. */
export async function converge(task: Task, settings: Settings): Promise<Verdict | undefined> {
  // Only where the status is about another generation: a slow resync must not write.
  const sayProgressing = (): Promise<unknown> =>
    writeReady(task, { reason: 'Progressing', message: 'waiting for the render' }, { ifStale: true });
  const { value, slow } = await patiently(task, PATIENCE_MS.hooks, prepare(task, settings), sayProgressing);
  // Another replica or framework may have cleaned up by now, and nobody would delete what is applied next.
  if (slow && !task.signal.aborted) await task.subject.refresh(task.api);
  if (!task.subject.alive) return undefined;
  if ('reason' in value) return value;
  return (await patiently(task, PATIENCE_MS.cluster, applyRendered(task, settings, value))).value;
}

async function applyRendered(task: Task, settings: Settings, rendered: Rendered): Promise<Verdict> {
  const { prune = true, adopt, allowEmpty, serviceAccountName } = settings;
  const objects = 'record' in rendered ? rendered.record : rendered;
  task.objects = objects;
  try {
    if (objects.length === 0) {
      const ledger = await readLedger(task.api.client, task.id);
      if (!ledger?.entries.size) return applied({ changes: [] });
      if (!allowEmpty) return failure('RenderFailed', 'nothing was rendered, which would prune every member');
    }
    const inventory = inventoryOf(task, serviceAccountName);
    const options = { ...runOptions(task), prune, allowEmpty };
    return applied(
      await ('record' in rendered
        ? inventory.record(objects, options)
        : inventory.apply(objects, { ...options, adopt })),
    );
  } catch (error) {
    return unfinished('apply', error);
  }
}

async function prepare(task: Task, settings: Settings): Promise<Rendered | Verdict> {
  try {
    await checkAccount(task, settings);
    await untilAborted(task.signal, () => task.options.preflight?.(task.owner, contextOf(task, settings)));
  } catch (error) {
    return failure('PreflightFailed', error);
  }
  return render(task, settings).catch((error: unknown) => failure('RenderFailed', error));
}

async function checkAccount(task: Task, { serviceAccountName: name }: Settings): Promise<void> {
  const namespace = homeOf(task);
  if (name === undefined || (await accountStands(task.api.client, namespace, name))) return;
  task.sources.push({ ...ACCOUNTS, namespace, name });
  throw new Error(`ServiceAccount ${namespace}/${name} does not exist, or is being deleted`);
}
