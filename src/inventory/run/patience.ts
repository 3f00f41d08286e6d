/** How long each kind of delay may last before it counts as a failure. */
const LIMITS_MS = {
  /** Until discovery lists a CRD's kinds. */
  served: 30_000,
  /** With several API servers, each waits five seconds before it uses a changed CRD. */
  schema: 6000,
  /** Until a controller gives back the quota of a deleted object. */
  quota: 30_000,
};

type Delay = keyof typeof LIMITS_MS;

/** The delays that a run has caused, and that nothing can be watched for. It tries again until their time is up. */
export class Patience {
  private readonly ends = new Map<string, number>();

  /** A delay that has started before keeps its end. */
  start(delay: Delay, name: string): void {
    if (!this.ends.has(`${delay} ${name}`)) this.restart(delay, name);
  }

  restart(delay: Delay, name: string): void {
    this.ends.set(`${delay} ${name}`, performance.now() + LIMITS_MS[delay]);
  }

  lasts(delay: Delay, name: string): boolean {
    return performance.now() < (this.ends.get(`${delay} ${name}`) ?? 0);
  }
}
