import { once } from 'node:events';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { allowManyListeners } from '../../kube/signals.js';
import { messageOf } from '../../manifest/errors.js';
import { Lease } from './lease.js';
import type { Emit, LeaseOptions } from './options.js';

/** One controller. */
interface Contender {
  /** Works until the signal aborts. */
  lead: (signal: AbortSignal) => Promise<void>;
  emit: Emit;
}

/** The elections that this process takes part in, by cluster and Lease. */
const elections = new Map<string, Election>();

/** Leads whenever this process holds the Lease, until the client's signal aborts. It rejects if the Lease cannot be had at all. */
export async function runAsLeader(client: Client, lease: LeaseOptions, contender: Contender): Promise<void> {
  const { signal } = client.scope;
  signal.throwIfAborted();
  const key = `${client.server} ${lease.namespace}/${lease.name}`;
  const election = elections.get(key) ?? new Election(new Lease(client, lease));
  elections.set(key, election);
  election.join(contender);
  try {
    await Promise.race([election.ended, once(signal, 'abort')]);
  } finally {
    await election.leave(contender, () => elections.delete(key));
  }
}

/** One process's bid for one Lease, on behalf of all of its controllers that name it. */
class Election {
  readonly ended: Promise<void>;
  private readonly stopper = new AbortController();
  /** With its term, while it has one. */
  private readonly contenders = new Map<
    Contender,
    { stop: AbortController; ended: Promise<void> } | undefined
  >();
  private state: 'starting' | 'standby' | 'leading' = 'starting';

  constructor(private readonly lease: Lease) {
    this.ended = this.run(allowManyListeners(this.stopper.signal));
  }

  join(contender: Contender): void {
    this.contenders.set(contender, undefined);
    if (this.state === 'leading') this.startTerm(contender);
    if (this.state === 'standby') contender.emit({ type: 'standby' });
  }

  /** The Lease is renewed until the last contender's steps have ended, and then released. */
  async leave(contender: Contender, onLast: () => void): Promise<void> {
    while (this.contenders.get(contender)) await this.endTerm(contender);
    this.contenders.delete(contender);
    if (this.contenders.size > 0) return;
    onLast();
    this.stopper.abort();
    await this.ended.catch(() => undefined);
    await this.lease.release().catch((error: unknown) => contender.emit(warningOf(error)));
  }

  private startTerm(contender: Contender): void {
    const stop = new AbortController();
    this.contenders.set(contender, { stop, ended: contender.lead(allowManyListeners(stop.signal)) });
  }

  private async endTerm(contender: Contender): Promise<void> {
    const term = this.contenders.get(contender);
    term?.stop.abort();
    await term?.ended;
    if (term && this.contenders.get(contender) === term) this.contenders.set(contender, undefined);
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { lease, contenders } = this;
    const tell: Emit = (event) => contenders.forEach((_, { emit }) => emit(event));
    const warn = (error: unknown): void => tell(warningOf(error));
    while (true) {
      const won = await lease.claim(signal).catch((error: unknown) => {
        if (signal.aborted || (this.state === 'starting' && hasCode(error, 403, 404, 422))) throw error;
        if (!hasCode(error, 409)) warn(error);
        return false;
      });
      if (won) {
        this.state = 'leading';
        for (const contender of contenders.keys()) this.startTerm(contender);
        await lease.keep(signal, warn);
      }
      const news = this.state !== 'standby';
      const earlier = [...contenders.keys()];
      this.state = 'standby';
      await Promise.all(earlier.map((contender) => this.endTerm(contender)));
      if (news)
        for (const { emit } of earlier.filter((one) => contenders.has(one))) emit({ type: 'standby' });
      await lease.pause(signal);
    }
  }
}

const warningOf = (error: unknown): Parameters<Emit>[0] => ({
  type: 'warning',
  message: `cannot hold the Lease: ${messageOf(error)}`,
});
