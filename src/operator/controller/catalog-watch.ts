import type { Api } from '../../kube/read-many.js';
import { CRDS } from '../../kube/resource.js';
import { sleep } from '../../kube/retry.js';
import { allowManyListeners } from '../../kube/signals.js';
import { watch } from '../../kube/watch.js';
import { summarizeCatalog } from '../reconcile/step/sources.js';
import { StreamHealth } from './stream-health.js';

const DEFINITIONS = [CRDS, { group: 'apiregistration.k8s.io', kind: 'APIService' }];
const TICK_MS = 500;
/** Discovery lags behind a CRD's own events, so it is read at each tick for this long after one. */
const LAG_MS = 2000;
/** How often discovery is read by an operator that may not watch the definitions. */
const POLL_MS = 5000;

/** Keeps the connection's discovery up to date for as long as any owner depends on which kinds are served. */
export class CatalogWatch {
  /** By owner UID: the hash of the catalog that its last step saw, or nothing if any change should wake it. */
  private readonly owners = new Map<string, string>();
  private running?: { stopper: AbortController; streams: StreamHealth[]; hash?: string; changedAt: number };

  constructor(
    private readonly api: Api,
    private readonly wake: (uid: string) => void,
  ) {}

  get isCurrent(): boolean {
    const { hash, streams = [], changedAt = 0 } = this.running ?? {};
    return !!hash && streams.every(({ isCurrent }) => isCurrent) && performance.now() - changedAt > LAG_MS;
  }

  set(uid: string, catalog: string | undefined): void {
    if (catalog === undefined) this.owners.delete(uid);
    else this.owners.set(uid, catalog);
    if (this.owners.size === 0) this.stop();
    else if (!this.running) void this.run();
    // The step and this watch read discovery at different times, and either may be behind.
    else if (catalog && this.running.hash && catalog !== this.running.hash)
      this.running.changedAt = performance.now();
  }

  stop(): void {
    this.running?.stopper.abort();
    this.running = undefined;
  }

  private async run(): Promise<void> {
    const stopper = new AbortController();
    const signal = allowManyListeners(stopper.signal);
    const api = { ...this.api, client: this.api.client.with({ signal }) };
    const running: typeof this.running = { stopper, streams: [], changedAt: -Infinity };
    this.running = running;
    const changed = (): void => void (running.changedAt = performance.now());
    for (const { group, kind } of DEFINITIONS) {
      const stream = new StreamHealth();
      running.streams.push(stream);
      const events = {
        onSync: changed,
        onChange: changed,
        onError: () => undefined,
        onStream: stream.onStream,
      };
      void watch(api, { group, kind, namespace: '', depth: 'metadata', ...events });
    }

    for (let readAt = -Infinity; !signal.aborted; await sleep(TICK_MS, signal).catch(() => undefined)) {
      const watched = running.streams.every(({ isCurrent }) => isCurrent);
      if (readAt > running.changedAt + LAG_MS - TICK_MS && (watched || performance.now() - readAt < POLL_MS))
        continue;
      const startedAt = performance.now();
      const catalog = await api.discovery.refresh(api.client).catch(() => undefined);
      if (!catalog) continue;
      readAt = startedAt;
      const [before, { hash }] = [running.hash, summarizeCatalog(catalog)];
      running.hash = hash;
      for (const [uid, seen] of this.owners) {
        if ((seen || before) === hash) continue;
        this.owners.set(uid, seen && hash);
        this.wake(uid);
      }
    }
  }
}
