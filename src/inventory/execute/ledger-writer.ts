import stringify from 'fast-json-stable-stringify';
import type { Scope } from '../../kube/client.js';
import { isAbsent } from '../../kube/errors.js';
import { shortNote } from '../../ledger/capacity.js';
import { removeDeleteHooks } from '../../ledger/delete-hooks.js';
import { sameEntries } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { Lock, LockLostError } from '../../ledger/lock.js';
import type { Snapshot } from '../../ledger/store.js';
import { messageOf, RefusalError } from '../../manifest/errors.js';
import type { Problem } from '../../messages/remedy.js';
import { summarize, summarizeWaiting, type Result } from '../result.js';
import { StopError } from '../failure.js';
import type { Report } from './report.js';
import type { Run } from '../run/run.js';
import type { Metadata } from '../../kube/resource.js';

export type PassStatus = 'ok' | 'waiting' | 'failed';

/** Another run wrote the ledger after it was read, so the plan is out of date. */
export class LedgerChangedError extends Error {
  override readonly name: string = 'LedgerChangedError';
}

/** Whether the outcome says anything new of the members or the hooks. */
export function differsFromStored(ledger: Ledger, outcome: Ledger): boolean {
  // A ledger that has no rollout gains a finished one with its next write, which is no reason for one.
  const comparesRollout =
    ledger.rollout !== undefined ||
    outcome.rollout?.open !== undefined ||
    outcome.rollout?.inputs !== undefined;
  const textOf = ({ rollout, deletion, takeover, deleteHooks, owner }: Ledger): string =>
    stringify([comparesRollout && rollout, deletion, takeover, deleteHooks, owner?.finalized]);
  return !sameEntries(ledger.entries, outcome.entries) || textOf(ledger) !== textOf(outcome);
}

/** Whether a pass that wrote no member must still write the ledger. Waiting alone is no reason to. */
export function needsWrite(
  ledger: Snapshot | undefined,
  outcome: Ledger,
  status: PassStatus,
  final: boolean,
): boolean {
  if (!ledger) return status === 'ok' ? !final : outcome.entries.size > 0;
  if (ledger.lock ?? ledger.damage ?? (final && outcome.entries.size === 0)) return true;
  const { ok, waiting = false } = ledger.lastRun ?? {};
  return (
    (status !== 'waiting' && (ok !== (status === 'ok') || waiting)) || differsFromStored(ledger, outcome)
  );
}

export const missingNamespace = (namespace: string): Problem => ({
  message: `the namespace ${namespace} does not exist`,
  remedy: { goal: 'To create it', option: 'createNamespace', value: true },
});

interface Ending {
  verb: string;
  status: PassStatus;
  result: Result;
  report: Report;
  final: boolean;
}

/** The two writes of one pass to its ledger: the intent with the lock, and the outcome. */
export class LedgerWriter {
  held: boolean = false;
  /** The run, with each write fenced by the lock. */
  readonly fenced: Run;
  private readonly mutex: Lock;

  constructor(
    private readonly run: Run,
    private readonly seen: Snapshot | undefined,
    private readonly createNamespace: (() => Promise<unknown>) | undefined,
  ) {
    const { id, lockTtlMs, pace } = run;
    this.mutex = new Lock(run.ledgers.with({ signal: run.commitSignal }), id, lockTtlMs, pace, (error) =>
      run.stop(new StopError('lock-lost', error.message)),
    );
    const fenced: Partial<Scope> = {
      fence: (signal) =>
        this.held ? this.mutex.fence(signal) : Promise.reject(new Error('a write came before the lock')),
      onWriteTimeout: (limitMs) => pace.ranOut(limitMs),
    };
    this.fenced = run.unstoredLedger
      ? run
      : {
          ...run,
          api: { ...run.api, client: run.api.client.with(fenced) },
          ledgers: run.ledgers.with(fenced),
        };
  }

  async lock(intent: Ledger): Promise<void> {
    const { id, signal } = this.run;
    signal.throwIfAborted();
    this.held = this.run.unstoredLedger !== undefined;
    this.held ||= await this.mutex.acquire(this.seen, intent).catch(async (error: unknown) => {
      if (!isAbsent(error, id.namespace)) throw error;
      if (!this.createNamespace) throw new RefusalError([missingNamespace(id.namespace)]);
      await this.createNamespace();
      return this.mutex.acquire(this.seen, intent);
    });
    if (!this.held) throw new LedgerChangedError();
  }

  /** Stores the outcome and unlocks. Gives the stored version, or undefined if there is no ledger now. */
  async commit(
    outcome: Ledger,
    { verb, status, result, report, final }: Ending,
  ): Promise<Metadata | undefined> {
    if (this.run.unstoredLedger) return undefined;
    try {
      const left = final && outcome.entries.size === 0 ? await this.remove(outcome) : 'kept';
      if (left === 'nothing') return undefined;
      const [ok, at] = [status === 'ok' && !(left instanceof Error), new Date().toISOString()];
      const why =
        left instanceof Error
          ? left.message
          : status === 'waiting'
            ? summarizeWaiting(result)
            : summarize(result);
      const lastRun = {
        verb,
        ok,
        at,
        message: ok ? undefined : shortNote(this.run.mask(why)),
        waiting: status === 'waiting' || undefined,
      };
      const history = await report.history(lastRun, outcome.history, this.continuesStep(outcome, verb));
      const stored = await this.mutex.commit({ ...outcome, history }, lastRun);
      if (left instanceof Error) throw left;
      return stored;
    } catch (cause) {
      throw cause instanceof LockLostError
        ? cause
        : new Error(`the ledger was not committed: ${messageOf(cause)}`, { cause });
    }
  }

  /** An operator takes several steps for one rollout or deletion, and they share a line of the history. */
  private continuesStep({ rollout, deletion }: Ledger, verb: string): boolean {
    const { seen, run } = this;
    const isSame = seen?.rollout?.id === rollout?.id && seen?.deletion?.id === deletion?.id;
    return run.owner !== undefined && isSame && seen?.lastRun?.waiting === true && seen.lastRun.verb === verb;
  }

  /** The Secret goes first, since only the ledger says that there is one. */
  private async remove({ deleteHooks }: Ledger): Promise<'nothing' | 'kept' | Error> {
    try {
      if (deleteHooks)
        await removeDeleteHooks(this.fenced.ledgers.with({ signal: this.run.commitSignal }), this.run.id);
    } catch (error) {
      return new Error(`the Secret of its delete hooks cannot be deleted: ${messageOf(error)}`);
    }
    return (await this.mutex.remove()) ? 'nothing' : 'kept';
  }
}
