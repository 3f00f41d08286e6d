import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { refTo, type Metadata, type Ref, type Stored } from '../../kube/resource.js';
import { retryOnConflict, sleep } from '../../kube/retry.js';
import { withDeadline } from '../../kube/signals.js';
import { createOrReplace } from '../../kube/write.js';
import type { LeaseOptions } from './options.js';

interface Held {
  metadata: Metadata;
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; leaseTransitions?: number };
}

const LEASES = { group: 'coordination.k8s.io', version: 'v1', kind: 'Lease', plural: 'leases' };
/** Shares of the Lease's duration. A leader steps down well before another may take over. */
const TRY_EVERY = 1 / 6;
const STEP_DOWN_AFTER = 2 / 3;

/** Leader election. Like the ledger's lock, it reads no clock but this process's monotonic one. */
export class Lease {
  private readonly client: Client;
  private readonly ref: Ref;
  private readonly durationMs: number;
  private readonly identity: string = `${hostname()}_${randomUUID()}`;
  private seen = { resourceVersion: '', at: 0 };
  private renewedAt: number = 0;

  constructor(client: Client, { namespace, name, durationMs = 15_000 }: LeaseOptions) {
    this.client = client.with({ urgent: true });
    this.ref = refTo(LEASES, namespace, name);
    this.durationMs = durationMs;
  }

  pause(signal: AbortSignal): Promise<void> {
    return sleep(this.durationMs * TRY_EVERY, signal);
  }

  /** Takes or renews the Lease. False if another process holds it. */
  claim(parent: AbortSignal, limitMs: number = this.durationMs * STEP_DOWN_AFTER): Promise<boolean> {
    return withDeadline({ timeoutMs: limitMs, parent }, async (signal) => {
      const client = this.client.with({ signal });
      const held = await this.read(client);
      if (held && this.isAnothers(held)) return false;
      const sentAt = performance.now();
      const renewTime = new Date().toISOString().replace('Z', '000Z');
      const ours = held?.spec?.holderIdentity === this.identity;
      const leaseTransitions = held ? (held.spec?.leaseTransitions ?? 0) + 1 : 0;
      await this.write(client, held, {
        ...(!ours && { holderIdentity: this.identity, acquireTime: renewTime, leaseTransitions }),
        leaseDurationSeconds: Math.ceil(this.durationMs / 1000),
        renewTime,
      });
      this.renewedAt = sentAt;
      return true;
    });
  }

  /** Renews the Lease, and returns once it is lost or the signal aborts. */
  async keep(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    const leftMs = (): number => this.renewedAt + this.durationMs * STEP_DOWN_AFTER - performance.now();
    while (leftMs() > 0) {
      try {
        await sleep(Math.min(leftMs(), this.durationMs * TRY_EVERY), signal);
        if (!(await this.claim(signal, Math.max(leftMs(), 1)))) return;
      } catch (error) {
        if (signal.aborted) return;
        if (!hasCode(error, 409)) onError(error);
      }
    }
  }

  /** Lets the next leader start at once. */
  release(): Promise<void> {
    return withDeadline({ timeoutMs: 2000 }, async (signal) => {
      const client = this.client.with({ signal });
      // A renewal that was given up may still arrive.
      await retryOnConflict(this.ref.name, async () => {
        const held = await this.read(client);
        if (held?.spec?.holderIdentity === this.identity)
          await this.write(client, held, { holderIdentity: '' });
      });
    });
  }

  private isAnothers({ metadata: { resourceVersion }, spec = {} }: Held): boolean {
    if (this.seen.resourceVersion !== resourceVersion) this.seen = { resourceVersion, at: performance.now() };
    const expired = performance.now() - this.seen.at > (spec.leaseDurationSeconds ?? 0) * 1000;
    return !!spec.holderIdentity && spec.holderIdentity !== this.identity && !expired;
  }

  private read(client: Client): Promise<Held | undefined> {
    return client.reader.get(this.ref, 'whole');
  }

  private write(client: Client, held: Held | undefined, spec: object): Promise<Stored> {
    const metadata = held?.metadata ?? { name: this.ref.name };
    return createOrReplace(client, this.ref, {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata,
      spec: { ...held?.spec, ...spec },
    });
  }
}
