import { pino } from 'pino';
import type { ObjectId } from '../index.js';
import type { ControllerEvent, Outcome } from '../operator/index.js';

/** One JSON object a line, on stderr. A step with the same outcome as the last one is logged at `debug`. */
export class OperatorLog {
  /** What was last logged about each Bundle, by UID. */
  private readonly lastLogged = new Map<string | undefined, string>();
  private orphans = new Set<string>();
  private readonly log;

  constructor(level: string) {
    const formatters = { level: (label: string) => ({ level: label }) };
    this.log = pino(
      { level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters },
      process.stderr,
    );
  }

  info(message: string, fields: object = {}): void {
    this.log.info(fields, message);
  }

  observe(event: ControllerEvent): void {
    switch (event.type) {
      case 'standby':
        this.info('waiting for the Lease');
        break;
      case 'leading':
        this.info('leading');
        break;
      case 'warning':
        this.log.warn(event.message);
        break;
      case 'step':
        this.step(event.owner, event.outcome, Math.round(event.durationMs));
        break;
      case 'gone':
        this.lastLogged.delete(event.owner.uid);
        break;
      case 'orphans':
        for (const { inventory, message } of event.orphans) {
          if (!this.orphans.has(inventory.name)) this.log.warn({ inventory }, message);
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

    const bundle = { namespace, name };
    const done = changes.filter(({ action }) => !['unchanged', 'held', 'waiting', 'failed'].includes(action));
    for (const { action, kind, namespace, name, reason } of done) {
      this.log.info({ bundle, object: { kind, namespace, name }, reason }, action);
    }
    for (const warning of isNew ? warnings : []) this.log.warn({ bundle }, warning);
    const level = error ? 'error' : isNew ? 'info' : 'debug';
    this.log[level]({ bundle, reason: ready?.reason, durationMs, requeueAfterMs }, message);
  }
}
