import { DEFAULT_CONCURRENCY, type Client } from '../../kube/client.js';
import { Pace } from '../../kube/pace.js';
import type { Api } from '../../kube/read-many.js';
import { allowManyListeners, withDeadline } from '../../kube/signals.js';
import { Unanswered } from '../../kube/unanswered.js';
import type { Expiry } from '../../ledger/expiry.js';
import type { InventoryId } from '../../ledger/format.js';
import { InputError, messageOf, RefusalError } from '../../manifest/errors.js';
import { masker } from '../../messages/mask.js';
import { withRemedy, type Wording } from '../../messages/remedy.js';
import type { InventoryEvent, ReadOptions, RunOptions } from '../options.js';
import { IncompleteError, type Result } from '../result.js';
import { StopError } from '../failure.js';
import type { Connection, Policies, Target } from './target.js';
import { Patience } from './patience.js';
import { redactError, redactEvent, redactResult, type Mask } from './redact.js';
import { whoAmI, type UserInfo } from '../../kube/access.js';

/** One call of one verb. */
export interface Run extends Pick<Policies, 'owner' | 'ownerReferences' | 'restarts' | 'unstoredLedger'> {
  id: InventoryId;
  /** For members. */
  api: Api;
  /** For ledgers. It never impersonates an operator's tenant. */
  ledgers: Client;
  expiry: Expiry;
  wording: Wording;
  waits: boolean;
  patience: Patience;
  defaultNamespace: string;
  signal: AbortSignal;
  /** Fires some seconds after `signal`, which leaves a stopped run the time to commit. Later if writes are slow. */
  commitSignal: AbortSignal;
  /** The lock's lifetime, unless `pace` calls for more. */
  lockTtlMs: number;
  pace: Pace;
  dryRun: boolean;
  revision: string | undefined;
  /** Whom the API server takes the caller for. It is asked once, and may answer until `commitSignal`. */
  user: () => Promise<UserInfo>;
  emit: (event: InventoryEvent) => void;
  /** Emits a warning, once for each message. */
  warn: (message: string) => void;
  /** For the ledger. Events, results and errors are masked on their way out. */
  mask: Mask;
  /** Masks these values too in the messages to come. */
  addSensitive: (values: readonly string[]) => void;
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
  const { onEvent, revision, dryRun = false, lockTtlMs = 30_000 } = options;
  if (!(lockTtlMs >= 250 && lockTtlMs <= 3_600_000)) {
    throw new InputError('the lock TTL must be between 250 ms and one hour');
  }
  return withConnection(target, options, async ({ client, discovery, expiry, wording }, stop) => {
    const { signal } = client.scope;
    let thrown: StopError | undefined;
    const stopFor = (cause: unknown): void =>
      stop((thrown ??= new StopError('aborted', `onEvent threw: ${messageOf(cause)}`, { cause })));
    const handler: ((event: InventoryEvent) => unknown) | undefined = onEvent;
    const sensitive = new Set(options.sensitive);
    let masking = masker([...sensitive]);
    const addSensitive = (values: readonly string[]): void => {
      for (const value of values) sensitive.add(value);
      masking = masker([...sensitive]);
    };
    const mask: Mask = (message) => masking(message);
    const handlers = new Set<Promise<unknown>>();
    const emit = (event: InventoryEvent): void => {
      try {
        const returned = handler?.(redactEvent(mask, event));
        if (returned instanceof Promise) handlers.add(returned.catch(stopFor));
      } catch (cause) {
        stopFor(cause);
      }
    };
    const warned = new Set<string>();
    const warn = (message: string): void => {
      if (!warned.has(message)) emit({ type: 'warning', message });
      warned.add(message);
    };
    const { id, owner, ownerReferences, impersonate, restarts, unstoredLedger } = target;
    const { waits = true, defaultNamespace = id.namespace } = target;
    // Once the run has ended, a timer would only keep all that it has read in memory.
    let ended = false;
    const withGrace = (graceMs: () => number): AbortSignal => delayed(signal, () => (ended ? 0 : graceMs()));
    const writeSignal = withGrace(() => WRITE_GRACE_MS);
    const pace = new Pace();
    let user: Promise<UserInfo> | undefined;
    const run: Run = {
      ...{ id, owner, ownerReferences, waits, restarts, unstoredLedger, defaultNamespace, wording },
      ...{ expiry, lockTtlMs, pace, dryRun, revision, emit, warn, mask, addSensitive, stop, signal },
      patience: new Patience(),
      api: { discovery, client: client.with({ writeSignal, as: impersonate, warn }) },
      ledgers: client,
      user: () => (user ??= whoAmI(run.api.client.with({ signal: run.commitSignal }))),
      // A renewal may be under way, and the commit comes after it.
      commitSignal: withGrace(() => COMMIT_GRACE_MS + 2 * pace.writeMs),
    };

    let result: Result;
    try {
      result = redactResult(mask, await body(run));
    } catch (error) {
      if (error instanceof IncompleteError) throw error;
      const cause = redactError(mask, inCallersWords(error, wording));
      if (cause instanceof InputError) throw cause;
      throw new IncompleteError(
        { inventory: id, ok: false, changes: [], error: messageOf(cause) },
        { cause },
      );
    } finally {
      ended = true;
    }
    // An async handler may reject on the last event. One that is still at work is not waited for.
    if (handlers.size > 0) await Promise.race([Promise.all(handlers), new Promise(setImmediate)]);
    if (thrown) result = { ...result, ok: false, error: thrown.message };
    if (result.ok) return result;
    throw new IncompleteError(
      result,
      signal.aborted ? { cause: redactError(mask, signal.reason) } : undefined,
    );
  });
}

/** Gives `body` a connection that stops at the timeout or with the caller's signal, and words its refusals. */
export async function withConnection<T>(
  connection: Connection,
  { signal: parent, timeoutMs = 300_000, concurrency = DEFAULT_CONCURRENCY }: ReadOptions,
  body: (connection: Connection, stop: (error: StopError) => void) => Promise<T>,
): Promise<T> {
  if (!(timeoutMs > 0)) throw new InputError('the timeout must be more than zero');
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new InputError('the concurrency must be a whole number, 1 or more');
  }
  const unanswered = new Unanswered();
  const reasonFor = (cause: 'timeout' | 'parent'): StopError => {
    const why = (what: string): string => [what, unanswered.describe()].filter(Boolean).join(': ');
    return cause === 'timeout'
      ? new StopError('timeout', why(`timed out after ${timeoutMs / 1000}s`))
      : new StopError('aborted', why('the run was aborted'), { cause: parent?.reason });
  };
  return withDeadline({ timeoutMs, parent, reasonFor }, async (signal, stop) => {
    try {
      return await body(
        { ...connection, client: connection.client.with({ signal, concurrency, unanswered }) },
        stop,
      );
    } catch (error) {
      throw inCallersWords(error, connection.wording);
    } finally {
      // A request that ran beside the one that failed must not keep the process alive.
      stop(reasonFor('parent'));
    }
  });
}

const inCallersWords = (error: unknown, wording: Wording): unknown =>
  error instanceof RefusalError
    ? new InputError(error.refusals.map((refusal) => withRemedy(refusal, wording)))
    : error;

/** Follows `signal` after a delay, which may grow while it passes. */
function delayed(signal: AbortSignal, delayMs: () => number): AbortSignal {
  const controller = new AbortController();
  const follow = (waitedMs: number): void => {
    const ms = delayMs();
    if (ms > waitedMs) setTimeout(follow, ms - waitedMs, ms).unref();
    else controller.abort(signal.reason);
  };
  signal.addEventListener('abort', () => follow(0));
  return allowManyListeners(controller.signal);
}
