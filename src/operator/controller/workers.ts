import PQueue from 'p-queue';

/** Steps that wait for something slow without a worker. Beyond that, a slow step keeps its worker. */
const MOST_YIELDED = 128;
/** Steps under way in one namespace, so that one tenant's slow hooks cannot use all of those places. */
const MOST_PER_TENANT = 32;

interface WorkerRequest {
  signal: AbortSignal;
  priority: number;
  /** Absent for a step that no tenant's share should hold up. */
  tenant?: string;
}

/** Bounds the steps that work at once. Aborting a request that still waits takes it out of the line. */
export class Workers {
  private readonly workers: PQueue;
  private readonly tenants = new Map<string, PQueue>();
  private yielded: number = 0;

  constructor(private readonly concurrency: number) {
    this.workers = new PQueue({ concurrency });
  }

  async run<T>(
    request: WorkerRequest,
    work: (yieldWorker: (slow: Promise<unknown>) => Promise<unknown>) => Promise<T>,
  ): Promise<T> {
    const share =
      request.tenant === undefined ? undefined : await take(this.shareOf(request.tenant), request);
    let worker: (() => void) | undefined;
    try {
      worker = await take(this.workers, request);
      request.signal.throwIfAborted();
      return await work(async (slow) => {
        if (this.yielded >= MOST_YIELDED) return slow;
        worker?.();
        this.yielded++;
        await slow.finally(() => this.yielded--);
        worker = await take(this.workers, { ...request, priority: Number.MAX_SAFE_INTEGER });
        return slow;
      });
    } finally {
      worker?.();
      share?.();
    }
  }

  private shareOf(tenant: string): PQueue {
    const share =
      this.tenants.get(tenant) ??
      new PQueue({ concurrency: Math.max(MOST_PER_TENANT, this.concurrency) }).on('idle', () =>
        this.tenants.delete(tenant),
      );
    this.tenants.set(tenant, share);
    return share;
  }
}

/** Resolves, once there is a place, to the function that frees it. */
function take(queue: PQueue, { signal, priority }: WorkerRequest): Promise<() => void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // The queue would free a place as soon as its signal aborts, while the step is still at work.
    const waiting = new AbortController();
    const leave = (): void => waiting.abort(signal.reason);
    signal.addEventListener('abort', leave);
    const hold = (): Promise<void> => {
      signal.removeEventListener('abort', leave);
      return new Promise((free) => resolve(free));
    };
    queue.add(hold, { signal: waiting.signal, priority }).catch(reject);
  });
}
