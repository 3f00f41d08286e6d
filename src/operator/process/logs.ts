import { pino } from 'pino';
import type { ObjectId } from '../../inventory/result.js';
import type { ControllerEvent } from '../controller/options.js';
import type { Outcome } from '../reconcile/api/outcome.js';
import type { OperatorLogger } from './options.js';

/** One JSON object a line, on stderr. */
export function jsonLogger(level: string = 'info'): OperatorLogger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, process.stderr);
}

/** Logs what one controller does. A step with the same outcome as the last one is logged at `debug`. */
export class ControllerLog {
  /** What was last logged about each owner, by UID. */
  private readonly lastLogged = new Map<string | undefined, string>();
  private orphans = new Set<string>();
  /** A line names its owner under the owner's kind, as controller-runtime's do, unless that key is taken. */
  private readonly ownerKey: string;

  constructor(
    private readonly log: OperatorLogger,
    private readonly kind: string,
  ) {
    const key = kind.toLowerCase();
    this.ownerKey = /^(level|time|msg|object|reason)$/.test(key) ? 'owner' : key;
  }

  observe(event: ControllerEvent): void {
    const { log, kind } = this;
    switch (event.type) {
      case 'standby':
        this.lastLogged.clear();
        log.info({ kind }, 'waiting for the Lease');
        break;
      case 'leading':
        log.info({ kind }, 'leading');
        break;
      case 'warning':
        log.warn({ kind }, event.message);
        break;
      case 'step':
        this.step(event.owner, event.outcome, Math.round(event.durationMs));
        break;
      case 'gone':
        this.lastLogged.delete(event.owner.uid);
        break;
      case 'orphans':
        for (const { inventory, message } of event.orphans) {
          if (!this.orphans.has(inventory.name)) log.warn({ inventory }, message);
        }
        this.orphans = new Set(event.orphans.map(({ inventory }) => inventory.name));
    }
  }

  private step({ namespace, name, uid }: ObjectId, outcome: Partial<Outcome>, durationMs: number): void {
    const { conditions: [ready] = [], changes = [], warnings = [], error, requeueAfterMs } = outcome;
    const message = ready?.message ?? error?.message ?? 'nothing to do';
    const summary = JSON.stringify([ready?.reason, message, warnings]);
    const isNew = this.lastLogged.get(uid) !== summary;
    this.lastLogged.set(uid, summary);

    const owner = { [this.ownerKey]: { namespace, name } };
    for (const { action, wrote, kind, namespace, name, reason } of changes) {
      const object = { kind, namespace, name };
      if (!/^(unchanged|held|waiting|failed)$/.test(action))
        this.log.info({ ...owner, object, reason }, action);
      else if (wrote) this.log.info({ ...owner, object }, wrote);
    }
    for (const warning of isNew ? warnings : []) this.log.warn(owner, warning);
    const level = error ? 'error' : isNew ? 'info' : 'debug';
    this.log[level]({ ...owner, reason: ready?.reason, durationMs, requeueAfterMs }, message);
  }
}
