import { isCrd, keyOf } from '../../manifest/identity.js';
import { isRunnable } from '../member/hooks.js';
import { presentIn, type Present } from '../observe/observed.js';
import type { ApplyOperation } from '../plan/apply.js';
import { failed, waiting, type Settled } from '../plan/operation.js';
import { stillTerminating, waitsFor } from '../health/waiting.js';
import type { Wanted } from '../member/wanted.js';
import type { Journal } from './journal.js';
import type { Run } from '../run/run.js';
import { applyOne } from './apply-one.js';
import { NewSchemas } from './crds.js';
import { awaitGone } from './gone.js';
import type { WriteContext } from './recreate.js';

const predecessorOf = ({ task }: ApplyOperation): Wanted | undefined =>
  task?.do === 'create' ? task.after : undefined;

/** Writes the objects of apply stages. A failure does not stop the others, so one run shows every fault. */
export class Applier {
  private readonly schemas: NewSchemas;
  private readonly gone = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly lock: () => Promise<void>,
    private readonly context: WriteContext,
  ) {
    this.schemas = new NewSchemas(run);
  }

  async apply(operations: readonly ApplyOperation[]): Promise<void> {
    const { run, journal, schemas } = this;
    const due = await this.afterPredecessors(operations);
    if (due.length === 0) return;
    await this.lock();
    const crds = new Map<Wanted, Settled>();
    await run.api.client.each(due, (operation) =>
      journal.attempt(operation, async () => {
        const { ref, task } = operation;
        const done = await schemas.retryWhileSettling(ref, () => applyOne(run, this.context, operation));
        if (!task || done.change.action === 'failed') return done;
        if (task.wanted.hook && isRunnable(ref)) return this.started(done);
        if (!isCrd(ref)) return done;
        crds.set(task.wanted, done);
        return undefined;
      }),
    );
    const unserved = await schemas.awaitServed([...crds.keys()]);
    for (const [crd, done] of crds) {
      const why = unserved.get(crd);
      // With its fingerprint, the next run would take it for unchanged.
      journal.settle(
        why ? failed(done.ref, done.entry && { ...done.entry, fingerprint: undefined }, why) : done,
      );
    }
  }

  private started(created: Settled): Settled {
    const { ref, entry } = created;
    this.journal.settle(created);
    return waiting(
      ref,
      entry,
      { reason: 'not-ready', message: 'it has not finished' },
      { ref, until: 'complete', uid: entry?.uid },
    );
  }

  /** The operations that no terminating object stands in the way of, once the run has waited for those. */
  private async afterPredecessors(operations: readonly ApplyOperation[]): Promise<readonly ApplyOperation[]> {
    const refs = [...new Set(operations.flatMap((operation) => predecessorOf(operation)?.ref ?? []))];
    let left: Present[] = presentIn(
      this.context.guardInput.observed,
      refs.filter((ref) => !this.gone.has(keyOf(ref))),
    );
    if (left.length > 0 && this.run.waits) {
      await this.lock();
      left = await awaitGone(this.run, left, ({ ref }) => this.gone.add(keyOf(ref)));
    }
    const blockers = new Map(left.map((blocker) => [keyOf(blocker.ref), blocker]));
    return operations.filter((operation) => {
      const { ref, entry } = operation;
      const predecessor = predecessorOf(operation);
      const blocker = predecessor && blockers.get(keyOf(predecessor.ref));
      if (!blocker) return true;
      const why =
        keyOf(blocker.ref) === keyOf(ref) ? stillTerminating(ref, blocker.live) : waitsFor([blocker.ref]);
      this.journal.settle(waiting(ref, entry, why));
      return false;
    });
  }
}
