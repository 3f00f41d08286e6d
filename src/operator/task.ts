import type { Inventory } from '../cluster/inventory.js';
import type { RunOptions } from '../inventory/options.js';
import type { Api } from '../kube/sight.js';
import type { InventoryId } from '../ledger/format.js';
import { isNamespace } from '../manifest/identity.js';
import type { ObjectInput } from '../manifest/object.js';
import { accountUser } from './account.js';
import type { Owner, ReconcilerOptions } from './hooks.js';
import type { History, Memory, Source } from './memory.js';
import type { Loop } from './outcome.js';
import type { Subject } from './subject.js';

const LOCK_TTL_MS = 15_000;

/** What the parts of one step share. */
export interface Task {
  options: ReconcilerOptions;
  memory: Memory;
  history: History;
  /** With the operator's own rights. */
  api: Api;
  signal: AbortSignal;
  loop?: Loop;
  subject: Subject;
  /** The version of the owner that this step is about. */
  owner: Owner;
  id: InventoryId;
  inventory: Inventory;
  /** These three fill as the step goes. */
  objects: readonly ObjectInput[];
  sources: Source[];
  warnings: string[];
}

/** Where members and sources that name no namespace are. */
export function homeOf({ subject: { ref }, id }: Task): string {
  return isNamespace(ref) ? ref.name : ref.namespace || id.namespace;
}

export function runOptions(task: Task, serviceAccountName: string | undefined): RunOptions {
  const namespace = homeOf(task);
  const owner = { ...task.subject.id, ...(serviceAccountName && { serviceAccountName }) };
  return {
    signal: task.signal,
    timeoutMs: Infinity,
    lockTtlMs: task.options.lockTtlMs ?? LOCK_TTL_MS,
    embedding: { owner, namespace, as: accountUser(namespace, serviceAccountName) },
    onEvent: (event) => {
      if (event.type === 'warning') task.warnings.push(event.message);
    },
  };
}
