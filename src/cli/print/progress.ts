import type { InventoryEvent } from '../../inventory/options.js';
import type { Change } from '../../inventory/result.js';
import { isPluginRunning } from '../../kube/auth/exec-plugin.js';
import { describe } from '../../manifest/identity.js';
import { lossOf } from './data-loss.js';
import { oneLine, report, type Channel } from './terminal.js';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const REDRAW_MS = 100;
const LOG_MS = 2000;
const ERASE = '\r\x1b[K';
// Enough to tell what a run is stuck on, where thousands of objects may be waited for.
const WAITS_LOGGED = 20;

const isWork = ({ action }: Change): boolean => action !== 'unchanged' && action !== 'held';
const keyOf = (change: Change): string => `${change.apiVersion} ${describe(change)}`;

/** One line that is redrawn on a terminal, and a plain line now and then elsewhere. */
export class Progress {
  private readonly live: boolean;
  private running: boolean = false;
  private readonly said: Set<string> = new Set();
  private remaining: Set<string> = new Set();
  private total: number = 0;
  private activity: string;
  private frame: number = 0;
  private waits: number = 0;

  constructor(
    private readonly channel: Channel,
    private readonly title: string,
    /** For a run that writes: the cluster, which its first line names. */
    private readonly where?: string,
  ) {
    this.live = channel.columns() !== undefined;
    this.activity = where ?? 'reading the cluster';
  }

  async during<T>(work: Promise<T>): Promise<T> {
    if (this.live && this.where) this.tick();
    const timer = setInterval(() => this.tick(), this.live ? REDRAW_MS : LOG_MS).unref();
    this.running = true;
    try {
      return await work;
    } finally {
      this.running = false;
      clearInterval(timer);
      this.erase();
    }
  }

  /** On a terminal the progress line is erased, so the cluster is named again below the result. */
  readonly close = (): void => {
    if (this.live) this.nameCluster();
  };

  nameCluster(): void {
    if (this.where) this.log(`${this.title}: ${this.where}`);
  }

  show(event: InventoryEvent): void {
    if (!this.live && (event.type !== 'plan' || event.changes.length > 0)) this.nameCluster();
    switch (event.type) {
      case 'plan':
        this.remaining = new Set(event.changes.filter(isWork).map(keyOf));
        this.total = this.remaining.size;
        this.activity = 'starting';
        if (this.where) this.nameLosses(event.changes);
        if (this.total > 0 && this.live) this.tick();
        else if (this.total > 0) this.log(`${this.title}: ${this.total} planned`);
        break;
      case 'change':
        if (!this.remaining.delete(keyOf(event.change))) break;
        this.activity = `${event.change.action} ${describe(event.change)}`;
        break;
      case 'waiting':
        this.activity = `waiting: ${sentenceOf(event)}`;
        if (!this.live && this.waits++ < WAITS_LOGGED) this.log(`${this.title}: ${this.activity}`);
        break;
      case 'warning':
        this.say('warning', sentenceOf(event));
    }
  }

  interrupted(): void {
    if (this.running)
      this.say('notice', 'stopping: saving the ledger and unlocking it. Interrupt again to exit at once.');
  }

  private nameLosses(plan: readonly Change[]): void {
    // The guards judge the members only once those hooks have run.
    const deletes = plan.some(({ hook }) => hook?.endsWith('-delete')) ? 'may delete' : 'deletes';
    for (const change of plan) {
      const loss = lossOf(change);
      if (!loss) continue;
      this.nameCluster();
      this.log(`${this.title}: the plan ${deletes} ${describe(change)}, which ${loss}`);
    }
  }

  private tick(): void {
    // The spinner would erase a credential plugin's prompt.
    if (this.live && isPluginRunning()) return;
    const count = this.total > 0 ? `${this.total - this.remaining.size}/${this.total}` : '';
    const columns = this.channel.columns();
    if (columns === undefined) {
      if (count) this.log(`${this.title}: ${count} done`);
      return;
    }
    const line = oneLine([this.title, count, this.activity].filter(Boolean).join(' '));
    const spinner = this.channel.colors.cyan(FRAMES.charAt(this.frame++ % FRAMES.length));
    // A line that wrapped could not be erased.
    this.channel.write(`${ERASE}${spinner} ${line.slice(0, Math.max(columns - 3, 0))}`);
  }

  private log(line: string): void {
    if (!this.isNew(line)) return;
    this.erase();
    this.channel.write(`${oneLine(line)}\n`);
  }

  private say(level: 'warning' | 'notice', message: string): void {
    if (!this.isNew(message)) return;
    this.erase();
    report(level, message, this.channel);
  }

  private isNew(text: string): boolean {
    return this.said.size < this.said.add(text).size;
  }

  private erase(): void {
    if (this.frame > 0) this.channel.write(ERASE);
  }
}

function sentenceOf({ message, object }: Extract<InventoryEvent, { message: string }>): string {
  return object && !message.includes(describe(object)) ? `${describe(object)}: ${message}` : message;
}
