import type { IncomingHttpHeaders } from 'node:http';

export interface SeenRequest {
  method: string;
  /** Decoded, without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
  /** Neither a read nor a dry run. */
  write: boolean;
  watch: boolean;
  /** The server's answer or the rule's, once there is one. 0 if the server hung up, as it may at a timeout. */
  status?: number;
  /** The size so far of the server's reply. */
  replyBytes: number;
}

export type Match =
  | { method?: string; path?: string | RegExp; write?: boolean; watch?: boolean }
  | ((request: SeenRequest) => boolean);

export interface Rule {
  /** All requests when left out. A string `path` matches any part. */
  match?: Match;
  /** Of the matching requests, counted from 1: only this one, every so many, or the first so many. */
  nth?: number;
  every?: number;
  times?: number;

  delayMs?: number;
  /** Awaited before the request is forwarded. */
  before?: (request: SeenRequest) => unknown;
  /** Awaited once the server has acted, before the client hears of it. */
  after?: (request: SeenRequest) => unknown;
  /** Answers in the server's place, with a Status unless given a body. */
  respond?: { status: number; headers?: Record<string, string>; body?: unknown };
  /** `drop` cuts the connection before the server acts, `lose-reply` after. `hang` does nothing at all. */
  fault?: 'drop' | 'lose-reply' | 'hang';
}

export function matches(match: Match = {}, request: SeenRequest): boolean {
  if (typeof match === 'function') return match(request);
  const { path = '', ...exact } = match;
  return (
    (typeof path === 'string' ? request.path.includes(path) : path.test(request.path)) &&
    Object.entries(exact).every(([key, value]) => request[key as keyof typeof exact] === value)
  );
}

export class ActiveRule {
  /** How many requests it has acted on. */
  hits = 0;
  removed = false;
  #matched = 0;

  constructor(readonly rule: Rule) {}

  remove() {
    this.removed = true;
  }

  takes(request: SeenRequest): boolean {
    if (this.removed || !matches(this.rule.match, request)) return false;
    const count = ++this.#matched;
    const { nth = count, every = 1, times = Infinity } = this.rule;
    if (count !== nth || count % every !== 0 || this.hits >= times) return false;
    this.hits++;
    return true;
  }
}
