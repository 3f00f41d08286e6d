import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { shortNote } from '../../ledger/capacity.js';
import type { LastRun, Ledger } from '../../ledger/format.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { withRemedy } from '../../messages/remedy.js';
import { isUnfinished, type ObjectResult } from '../plan/operation.js';
import type { Change, Result } from '../result.js';
import type { Run } from '../run/run.js';

const HISTORY_LENGTH = 10;
const TEXT_LENGTH = 200;

/** An object has one row as a member, and one for each event that it is a hook of. */
const rowOf = ({ ref, change }: ObjectResult): string => `${change.hook ?? ''} ${keyOf(ref)}`;

export const isWrite = (change: Change): boolean =>
  !isUnfinished(change) && !/^(unchanged|held)$/.test(change.action);

export function resultOf({ id }: Pick<Run, 'id'>, changes: Change[], error?: string): Result {
  const ok = error === undefined && changes.every(({ action }) => action !== 'failed');
  return { inventory: id, ok, changes, ...(error !== undefined && { error }) };
}

/** The change, with its remedy in the caller's words. */
export function worded({ wording }: Pick<Run, 'wording'>, { change, remedy }: ObjectResult): Change {
  return remedy
    ? { ...change, message: withRemedy({ message: change.message ?? '', remedy }, wording) }
    : change;
}

/** What a run has done to each object, over all of its passes: its events, its result and its line in the history. */
export class Report {
  /** The line of the history that this run writes, as it was before the run. */
  private continued?: { id: string; counts: Record<string, number> };
  /** A later pass finds an object unchanged, and it is still this run that wrote it. */
  private readonly written = new Map<string, Change>();
  /** The writes whose second half a later pass sees. */
  private readonly begun = new Map<string, Change>();
  private readonly emitted = new Map<string, string>();
  private rows = new Map<string, Change>();
  private user?: Promise<string | undefined>;

  constructor(private readonly run: Run) {}

  /** Emits the change, unless it was emitted already. */
  note(objectResult: ObjectResult): void {
    const row = rowOf(objectResult);
    if (objectResult.begun && !this.begun.has(row)) this.begun.set(row, objectResult.begun);
    const change = this.asBegun(row, worded(this.run, objectResult));
    const known = this.emitted.get(row);
    if (isWrite(change) && !this.written.has(row)) this.written.set(row, change);
    if (known === change.action || (known && change.action === 'unchanged')) return;
    if (change.action === 'waiting' && this.run.waits) return;
    this.emitted.set(row, change.action);
    this.run.emit({ type: 'change', change });
    if (change.reason === 'in-use') {
      const { action, reason, message = '', ...object } = change;
      this.run.emit({ type: 'warning', object, message: `${describe(object)} is not deleted: ${message}` });
    }
  }

  /** Takes in how a pass ended, and gives the result of the run so far. */
  endPass(pass: readonly ObjectResult[], error?: string): Result {
    const current = new Map(pass.map((objectResult) => [rowOf(objectResult), this.latest(objectResult)]));
    for (const [row, change] of this.begun) {
      // A run that asks for the same has seen it go.
      if (change.action === 'deleted' && !current.has(row) && !this.written.has(row))
        this.written.set(row, change);
    }
    // What only an earlier pass wrote, such as a hook, stays behind the row that it followed.
    const earlier = new Map<string | undefined, [string, Change][]>();
    let previous: string | undefined;
    for (const row of this.rows.keys()) {
      const change = this.written.get(row);
      if (current.has(row)) previous = row;
      else if (change && !earlier.get(previous)?.push([row, change])) earlier.set(previous, [[row, change]]);
    }
    const after = (row?: string): [string, Change][] => earlier.get(row) ?? [];
    this.rows = new Map([...after(), ...[...current].flatMap((pair) => [pair, ...after(pair[0])])]);
    return resultOf(this.run, [...this.rows.values()], error);
  }

  /** Asks who the caller is while the run works, so that the answer is there for the history. */
  identify(): void {
    const { client } = this.run.api;
    if (client.scope.as !== undefined) this.user ??= Promise.resolve(client.scope.as);
    this.user ??= this.run.user().then(
      ({ username }) => username,
      () => undefined,
    );
  }

  /** With `continues`, the latest line is of an operator's earlier step of the same rollout, and is added to. */
  async history(
    { verb, ok, at }: LastRun,
    earlier: Ledger['history'] = [],
    continues: boolean = false,
  ): Promise<Ledger['history']> {
    this.continued ??= continues && earlier[0] ? earlier[0] : { id: randomUUID(), counts: {} };
    const { waiting, ...counts } = this.continued.counts;
    for (const { action, wrote = action } of this.rows.values()) {
      // The next step finds it unchanged.
      const counted = action === 'waiting' && !this.run.waits ? wrote : action;
      if (counted !== 'unchanged') counts[counted] = (counts[counted] ?? 0) + 1;
    }
    const short = (text: string | undefined): string | undefined => text && shortNote(text, TEXT_LENGTH);
    this.identify();
    // The commit matters more than the name.
    const user = await Promise.race([this.user, setTimeout(1000, undefined, { ref: false })]);
    const { id } = this.continued;
    const run = { id, at, verb, ok, user: short(user), revision: short(this.run.revision), counts };
    return [run, ...earlier.filter((other) => other.id !== id)].slice(0, HISTORY_LENGTH);
  }

  /** To the later pass, an object that this run has deleted was `already-gone`, or is `missing`. */
  private asBegun(row: string, change: Change): Change {
    const begun = this.begun.get(row);
    if (begun?.action !== change.action) return change;
    const { reason, ...rest } = change;
    return { ...rest, ...(begun.reason && { reason: begun.reason }) };
  }

  private latest(objectResult: ObjectResult): Change {
    const [change, written] = [worded(this.run, objectResult), this.written.get(rowOf(objectResult))];
    if (!isUnfinished(change)) return written ?? change;
    const unfinished = { ...change, ...(written?.wrote && { wrote: written.wrote }) };
    if (change.action !== 'failed' || change.reason !== 'not-ready' || change.hook) return unfinished;
    return {
      ...unfinished,
      message: `${written?.action ?? 'unchanged'}, but not ready: ${change.message ?? ''}`,
    };
  }
}
