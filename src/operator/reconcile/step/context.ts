import type { RunOptions } from '../../../inventory/options.js';
import type { Connection, Target } from '../../../inventory/run/target.js';
import type { Api } from '../../../kube/read-many.js';
import type { InventoryId, LedgerOwner } from '../../../ledger/format.js';
import { messageOf } from '../../../manifest/errors.js';
import { isNamespace } from '../../../manifest/identity.js';
import { accountUser } from '../owner/account.js';
import type { OwnerState, ReconcilerCache, Rendering, SettledStep } from './memory.js';
import type { OwnerIntent } from '../owner/intent.js';
import type { LoopLink } from '../api/loop-link.js';
import type { Owner, ReconcilerOptions } from '../api/options.js';
import type { OwnerHandle } from '../owner/handle.js';
import { wasStopped } from './deadlines.js';
import type { ReadLog } from './read-log.js';
import { asOwnerSetting } from '../owner/settings.js';

const LOCK_TTL_MS = 15_000;

/** What the parts of one step share. */
export interface ReconcileContext {
  readonly options: ReconcilerOptions;
  readonly cache: ReconcilerCache;
  readonly state: OwnerState;
  /** With the operator's own rights. Its requests end with `signal`, and `reads` sees what it reads. */
  readonly api: Connection;
  readonly reads: ReadLog;
  readonly signal: AbortSignal;
  readonly loop: LoopLink | undefined;
  /** On the monotonic clock. */
  readonly startedAt: number;
  /** How the step before it ended, and its own render, which it keeps if it has to start again. */
  readonly thisStep: { readonly follows: SettledStep | undefined; rendering?: Rendering };
  readonly handle: OwnerHandle;
  /** The version of the owner that this step is about. */
  readonly owner: Owner;
  readonly intent: OwnerIntent;
  readonly id: InventoryId;
  /** For the outcome's `warnings`. With a reason, it is a Warning Event on the owner too. */
  readonly warn: (message: string, reason?: string) => void;
}

/** A write that was cut short because the step was stopped has not failed. */
export function warnOfFailedWrite(
  context: ReconcileContext,
  what: string,
  error: unknown,
  reason?: string,
): void {
  const { signal, warn } = context;
  if (!wasStopped(signal)) warn(`cannot ${what}: ${messageOf(error)}`, reason);
}

export const finalizerOf = ({ options }: ReconcileContext): string =>
  options.finalizer ?? 'kube-inventory.dev/cleanup';

export const hasFinalizer = (context: ReconcileContext): boolean =>
  context.handle.finalizers.includes(finalizerOf(context));

/** For members and sources that name no namespace, and for the owner's account. */
export function memberNamespaceOf({ handle: { ref }, id }: ReconcileContext): string {
  return isNamespace(ref) ? ref.name : ref.namespace || id.namespace;
}

/** The same context, with requests that end with another signal. */
export function withSignal(context: ReconcileContext, signal: AbortSignal): ReconcileContext {
  return { ...context, signal, api: { ...context.api, client: context.api.client.with({ signal }) } };
}

/** With the rights of an account of the owner's namespace, or with none the operator's. */
export function apiAs(context: ReconcileContext, account: string | undefined): Api {
  const { client, discovery } = context.api;
  return { discovery, client: client.with({ as: accountUser(memberNamespaceOf(context), account) }) };
}

/** A watch may wake an owner at any time, so under a loop only its backoff says when to try a failure again. */
export const isRetry = ({ loop, state, startedAt }: ReconcileContext): boolean =>
  !loop || state.retry.isDue(startedAt);

export function targetOf(context: ReconcileContext, owner: LedgerOwner, account: string | undefined): Target {
  const defaultNamespace = memberNamespaceOf(context);
  return {
    ...context.api,
    id: context.id,
    wording: asOwnerSetting,
    waits: false,
    restarts: isRetry(context) ? ['lost', 'reported'] : ['lost'],
    owner,
    defaultNamespace,
    impersonate: accountUser(defaultNamespace, account),
  };
}

export function runOptionsOf({ signal, options, warn, handle }: ReconcileContext): RunOptions {
  return {
    signal,
    timeoutMs: Infinity,
    lockTtlMs: options.lockTtlMs ?? LOCK_TTL_MS,
    onEvent: (event) => {
      if (event.type === 'warning') warn(event.message, handle.alive ? 'ApplyWarning' : 'DeleteWarning');
    },
  };
}
