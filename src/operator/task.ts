import { inventoryAt, type Inventory } from '../cluster/inventory.js';
import type { RunOptions } from '../inventory/options.js';
import type { Connection } from '../inventory/run/target.js';
import type { Api } from '../kube/read-many.js';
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
  connection: Connection;
  /** These three fill as the step goes. */
  objects: readonly ObjectInput[];
  sources: Source[];
  warnings: string[];
}

/** Where members and sources that name no namespace are. */
export function homeOf({ subject: { ref }, id }: Task): string {
  return isNamespace(ref) ? ref.name : ref.namespace || id.namespace;
}

export function inventoryOf(task: Task, serviceAccountName: string | undefined): Inventory {
  const namespace = homeOf(task);
  const owner = { ...task.subject.id, ...(serviceAccountName && { serviceAccountName }) };
  const impersonate = accountUser(namespace, serviceAccountName);
  return inventoryAt({
    ...task.connection,
    id: task.id,
    waits: false,
    owner,
    defaultNamespace: namespace,
    impersonate,
  });
}

export function runOptions(task: Task): RunOptions {
  return {
    signal: task.signal,
    timeoutMs: Infinity,
    lockTtlMs: task.options.lockTtlMs ?? LOCK_TTL_MS,
    onEvent: (event) => {
      if (event.type === 'warning') task.warnings.push(event.message);
    },
  };
}
