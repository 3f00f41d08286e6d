import type { Request } from './request.js';

const WORTH_NAMING_MS = 1000;

/** The requests of one run that have no answer yet, so that its timeout can say what was slow. */
export class Unanswered {
  private readonly since = new Map<Request, number>();

  async track<T>(request: Request, answer: Promise<T>): Promise<T> {
    this.since.set(request, performance.now());
    try {
      return await answer;
    } finally {
      this.since.delete(request);
    }
  }

  /** The one that has waited longest, unless all are recent. */
  describe(): string | undefined {
    const [oldest] = this.since;
    if (!oldest) return undefined;
    const [{ method, path }, sentAt] = oldest;
    const waitedMs = performance.now() - sentAt;
    if (waitedMs < WORTH_NAMING_MS) return undefined;
    const hint = method === 'GET' ? '' : ', so an admission webhook may be slow';
    return `${method} ${path} was not done after ${Math.round(waitedMs / 1000)}s${hint}`;
  }
}
