import { mebibytes, OversizedError, type RenderLimits } from '../limits.js';

const BYTES_PER_VALUE = 16;

/** Counts what a render holds in memory. Aliases and parameters let a small text stand for a large value. */
export class RenderBudget {
  private bytes = 0;
  private objects = 0;

  constructor(private readonly limits: RenderLimits) {}

  spend(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > this.limits.outputBytes) {
      throw new OversizedError(`the manifests are larger than ${mebibytes(this.limits.outputBytes)}`);
    }
  }

  /** Spends a value's size, and returns it. A value that contains itself runs out of budget. */
  spendOn(value: unknown): number {
    const bytes = roughSize(value, this.limits.outputBytes);
    this.spend(bytes);
    return bytes;
  }

  /** Millions of tiny values take gigabytes once parsed, so their separators are counted first. */
  checkDensity(text: string, source: string): void {
    const separator = /[\n\r,[{]|[-?][ \t]/g;
    const most = Math.floor(this.limits.outputBytes / BYTES_PER_VALUE);
    for (let count = 1; separator.test(text); count++) {
      if (count > most) throw new OversizedError(`${source} has more than ${most} lines and values`);
    }
  }

  count(objects: number): void {
    this.objects += objects;
    if (this.objects > this.limits.objects) {
      throw new OversizedError(
        `more than ${this.limits.objects} objects are too many for one ledger. Split them between Bundles.`,
      );
    }
  }
}

/** About the size of a value as JSON. It stops counting once that is more than `most`. */
export function roughSize(value: unknown, most = Infinity): number {
  let bytes = 0;
  const pending = [value];
  while (pending.length > 0 && bytes <= most) {
    const next = pending.pop();
    if (typeof next === 'string') bytes += next.length;
    if (typeof next !== 'object' || next === null) continue;
    for (const [key, item] of Object.entries(next)) {
      bytes += key.length + 4;
      pending.push(item);
    }
  }
  return bytes;
}
