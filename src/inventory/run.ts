import { DEFAULT_CONCURRENCY, type Client } from '../kube/client.js';
import type { Api } from '../kube/sight.js';
import { later, shared as sharedSignal } from '../kube/signals.js';
import type { Expiry } from '../ledger/expiry.js';
import type { InventoryId } from '../ledger/format.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { StopError } from './failure.js';
import type { Embedding, InventoryEvent, ReadOptions, RunOptions } from './options.js';
import { IncompleteError, type Result } from './result.js';
import type { Shared, Target } from './target.js';

/** One call of one verb. */
export interface Run {
  id: InventoryId;
  /** For members. */
  api: Api;
  /** For ledgers. It never impersonates an operator's tenant. */
  ledgers: Client;
  expiry: Expiry;
  signal: AbortSignal;
  /** Fires some seconds after `signal`, which leaves a stopped run the time to commit. */
  lastCall: AbortSignal;
  lockTtlMs: number;
  dryRun: boolean;
  embedding: Embedding | undefined;
  emit: (event: InventoryEvent) => void;
  stop: (error: StopError) => void;
}

const WRITE_GRACE_MS = 1000;
const COMMIT_GRACE_MS = 8000;

/** Runs a verb that reports changes. It rejects with InputError or IncompleteError, and nothing else. */
export async function withRun(
  target: Target,
  options: RunOptions,
  body: (run: Run) => Promise<Result>,
): Promise<Result> {
  const { onEvent, embedding, dryRun = false, lockTtlMs = 30_000 } = options;
  if (!(lockTtlMs >= 250 && lockTtlMs <= 3_600_000)) {
    throw new InputError('the lock TTL must be between 250 ms and one hour');
  }
  return withDeadline(target, options, async ({ client, discovery, expiry }, stop) => {
    const { signal } = client.scope;
    const [writes, commit] = [after(signal, WRITE_GRACE_MS), after(signal, COMMIT_GRACE_MS)];
    let thrown: StopError | undefined;
    const emit = (event: InventoryEvent): void => {
      try {
        onEvent?.(event);
      } catch (cause) {
        stop((thrown ??= new StopError('aborted', `onEvent threw: ${messageOf(cause)}`, { cause })));
      }
    };
    const warned = new Set<string>();
    const warn = (message: string): void => {
      if (!warned.has(message)) emit({ type: 'warning', message });
      warned.add(message);
    };
    const api = { discovery, client: client.with({ writeSignal: writes, as: embedding?.as, warn }) };
    const { id } = target;
    const run = { id, api, ledgers: client, expiry, signal, lockTtlMs, dryRun, embedding, emit, stop };

    let result: Result;
    try {
      result = await body({ ...run, lastCall: commit });
    } catch (cause) {
      if (cause instanceof InputError || cause instanceof IncompleteError) throw cause;
      throw new IncompleteError(
        { inventory: id, ok: false, changes: [], error: messageOf(cause) },
        { cause },
      );
    }
    if (thrown) result = { ...result, ok: false, error: thrown.message };
    if (result.ok) return result;
    throw new IncompleteError(result, signal.aborted ? { cause: signal.reason } : undefined);
  });
}

/** Gives `body` a client that stops at the timeout or with the caller's signal. */
export async function withDeadline<T>(
  shared: Shared,
  { signal, timeoutMs = 300_000, concurrency = DEFAULT_CONCURRENCY }: ReadOptions,
  body: (shared: Shared, stop: (error: StopError) => void) => Promise<T>,
): Promise<T> {
  if (!(timeoutMs > 0)) throw new InputError('the timeout must be more than zero');
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new InputError('the concurrency must be a whole number, 1 or more');
  }
  const controller = new AbortController();
  const stop = (error: StopError): void => controller.abort(error);
  const abort = (): void => stop(new StopError('aborted', 'the run was aborted', { cause: signal?.reason }));
  const timer = later(timeoutMs, () =>
    stop(new StopError('timeout', `timed out after ${timeoutMs / 1000}s`)),
  );
  signal?.addEventListener('abort', abort);
  if (signal?.aborted) abort();
  try {
    return await body(
      { ...shared, client: shared.client.with({ signal: sharedSignal(controller.signal), concurrency }) },
      stop,
    );
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
    // A request that ran beside the one that failed must not keep the process alive.
    abort();
  }
}

function after(signal: AbortSignal, ms: number): AbortSignal {
  const delayed = new AbortController();
  signal.addEventListener('abort', () => later(ms, () => delayed.abort(signal.reason)).unref());
  return sharedSignal(delayed.signal);
}
