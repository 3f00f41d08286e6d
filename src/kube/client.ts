import type { IncomingMessage } from 'node:http';
import PQueue from 'p-queue';
import { fromJson, toJson } from '../manifest/json.js';
import type { KubeConfigLike } from './credentials.js';
import { ApiError, ConnectionError, hasCode, WriteTimeoutError } from './errors.js';
import { LONGEST_WRITE_MS } from './pace.js';
import { liveReader, type Depth, type Reader } from './reader.js';
import type { Request } from './request.js';
import type { Ref, Stored } from './resource.js';
import { retryDelay, sleep } from './retry.js';
import { Transport, type Exchange } from './transport.js';
import type { Unanswered } from './unanswered.js';

/** Each gives the object as that write would leave it. */
export interface DryRuns {
  apply(ref: Ref, body: object, manager: string): Promise<Stored>;
  create(ref: Ref, body: object): Promise<Stored>;
  patch(ref: Ref, patch: object): Promise<Stored>;
}

/** What the requests of one run have in common. */
export interface Scope {
  signal: AbortSignal;
  /** Ends the writes already sent. It may fire after `signal`, to let their outcome be learnt. */
  writeSignal?: AbortSignal;
  concurrency: number;
  /** The user to impersonate. */
  as?: string;
  /** Refuses to send anything but a GET, dry runs included. */
  readOnly?: boolean;
  /** Answers the dry runs in the server's place, for a caller who may only read. */
  dryRuns?: (client: Client) => DryRuns;
  /** Throws if that object is not to be deleted. */
  beforeDelete?: (ref: Ref, uid: string) => void;
  /** Called before each attempt at a write. Gives the milliseconds that the server may spend on it, or rejects. */
  fence?: (signal: AbortSignal) => Promise<number>;
  /** Called when the server has used up what `fence` gave. Says whether to try the write again. */
  onWriteTimeout?: (limitMs: number) => boolean;
  unanswered?: Unanswered;
  /** Goes past the process's queue: a lock must be renewed however busy the process is. */
  urgent?: boolean;
  /** Gets the server's warnings about writes. */
  warn?: (message: string) => void;
  /** Gets its warnings about reads, which say that the API version in that path is deprecated. */
  onReadWarning?: (path: string, message: string) => void;
  /** Puts something in front of the API server, such as an operator's cache. */
  wrapReader?: (live: Reader, as?: string) => Reader;
  /** Gets each object as a write has left it. */
  onApplied?: (ref: Ref, object: Stored, depth: Depth) => void;
}

export const DEFAULT_CONCURRENCY = 32;
// Several times one run's share, so that a run whose requests hang leaves room for the others.
const PROCESS_CONCURRENCY = 512;
const IDLE_MS = LONGEST_WRITE_MS;

/** The server reads an apply as YAML, which refuses some of these characters and takes others for line breaks. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

const bodyText = ({ body }: Request): string =>
  toJson(body).replace(UNSAFE_IN_YAML, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** JSON requests with retries. `with` derives a client for one run, on the same connections and queue. */
export class Client {
  readonly reader: Reader;

  private constructor(
    private readonly transport: Transport,
    private readonly queue: PQueue,
    readonly scope: Scope,
  ) {
    const live = liveReader(this);
    this.reader = scope.wrapReader?.(live, scope.as) ?? live;
  }

  static create(config: KubeConfigLike): Client {
    const scope = { signal: new AbortController().signal, concurrency: DEFAULT_CONCURRENCY };
    return new Client(new Transport(config), new PQueue({ concurrency: PROCESS_CONCURRENCY }), scope);
  }

  /** The API server's origin. */
  get server(): string {
    return this.transport.origin;
  }

  /** With the path that tells apart the clusters behind one gateway. */
  get address(): string {
    return this.transport.base;
  }

  with(scope: Partial<Scope>): Client {
    return new Client(this.transport, this.queue, { ...this.scope, ...scope });
  }

  async request<T>(request: Request): Promise<T> {
    if (this.scope.readOnly && request.method !== 'GET')
      throw new ApiError(405, {
        message: `${request.method} ${request.path} was not sent: this run only reads`,
      });
    const body = request.body === undefined ? undefined : bodyText(request);
    const attempt = (): Promise<string> => this.attempt(request, body);
    const answer = this.retrying(() => (this.scope.urgent ? attempt() : this.queue.add(attempt)));
    const text = await (this.scope.unanswered?.track(request, answer) ?? answer);
    // Metadata has no integer that a double would round, so its large lists need no care.
    return (request.accept ? JSON.parse(text) : fromJson(text)) as T;
  }

  /** Opens a long answer, such as a watch. It holds no place in the queue. */
  stream(request: Request, idleMs: number): Promise<IncomingMessage> {
    return this.retrying(() => this.transport.open({ ...this.prepare(request), idleMs }));
  }

  /** Runs a task for each item, `concurrency` at a time. It rejects only when none is still running. */
  async each<T>(items: Iterable<T>, task: (item: T) => Promise<unknown>): Promise<void> {
    const queue = new PQueue({ concurrency: this.scope.concurrency });
    const errors: unknown[] = [];
    for (const item of items) {
      await queue.onSizeLessThan(this.scope.concurrency);
      if (errors.length > 0) break;
      void queue.add(() => task(item).catch((error: unknown) => errors.push(error)));
    }
    await queue.onIdle();
    if (errors.length > 0) throw errors[0];
  }

  private async attempt(request: Request, body: string | undefined): Promise<string> {
    const { signal, fence } = this.scope;
    signal.throwIfAborted();
    if (request.method === 'GET' || !fence) return this.transport.send(this.prepare(request, body));
    const limitMs = Math.floor(await fence(signal));
    const sentAt = performance.now();
    try {
      return await this.transport.send(this.prepare(request, body, limitMs));
    } catch (error) {
      // At the limit the server answers 504, or 500 with the webhook's name, or just hangs up.
      const ended =
        hasCode(error, 500, 504) || (error instanceof ConnectionError && error.code === 'ECONNRESET');
      const spentMs = performance.now() - sentAt;
      if (!ended || spentMs < 0.95 * Math.min(limitMs, LONGEST_WRITE_MS)) throw error;
      throw new WriteTimeoutError(limitMs, spentMs, error);
    }
  }

  private async retrying<T>(attempt: () => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof WriteTimeoutError && !this.scope.onWriteTimeout?.(error.limitMs)) throw error;
        const delay = retryDelay(error, failures, this.transport.reached);
        if (delay === undefined) throw error;
        await sleep(delay, this.scope.signal);
      }
    }
  }

  private prepare(request: Request, body?: string, limitMs?: number): Exchange {
    const { signal, writeSignal = signal, as, warn, onReadWarning } = this.scope;
    const writes = request.method !== 'GET';
    signal.throwIfAborted();
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) query.set(name, String(value));
    }
    if (limitMs !== undefined) query.set('timeout', `${limitMs}ms`);
    return {
      method: request.method,
      path: query.size > 0 ? `${request.path}?${query.toString()}` : request.path,
      headers: {
        accept: request.accept ?? 'application/json',
        ...(as && { 'Impersonate-User': as }),
        ...(body && {
          'content-type': request.contentType ?? 'application/json',
          'content-length': Buffer.byteLength(body),
        }),
      },
      body,
      signal: writes ? writeSignal : signal,
      idleMs: limitMs === undefined ? IDLE_MS : limitMs + 1000,
      warn: writes ? warn : onReadWarning?.bind(undefined, request.path),
    };
  }
}
