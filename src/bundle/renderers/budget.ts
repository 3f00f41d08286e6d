import { InputError, parseManifests, type Manifest } from '../../index.js';
import { mebibytes, type Limits } from '../sources/workspace.js';

const BYTES_PER_VALUE = 16;

/** Counts what a render holds in memory. Aliases and parameters let a small text stand for a large value. */
export class Budget {
  readonly #limit: number;
  #spent = 0;

  constructor({ outputBytes }: Limits) {
    this.#limit = outputBytes;
  }

  spend(bytes: number): void {
    this.#spent += bytes;
    if (this.#spent > this.#limit) {
      throw new InputError(`the manifests are larger than ${mebibytes(this.#limit)}`);
    }
  }

  /** Spends about the size of a value as JSON. A value that contains itself runs out of budget. */
  spendOn(value: unknown): void {
    const pending = [value];
    while (pending.length > 0) {
      const next = pending.pop();
      if (typeof next === 'string') this.spend(next.length);
      if (typeof next !== 'object' || next === null) continue;
      for (const [key, item] of Object.entries(next)) {
        this.spend(key.length + 4);
        pending.push(item);
      }
    }
  }

  /** Refuses, before it is parsed, a text of so many tiny values that parsing would stall every Bundle. */
  checkDensity(text: string, source: string): void {
    const separator = /[\n\r,[{]|[-?][ \t]/g;
    const most = Math.floor(this.#limit / BYTES_PER_VALUE);
    for (let count = 1; separator.test(text); count++) {
      if (count > most) throw new InputError(`${source} has more than ${most} lines and values`);
    }
  }

  parse(text: string, source: string): Manifest[] {
    this.checkDensity(text, source);
    const manifests = parseManifests(text, { source });
    this.spendOn(manifests);
    return manifests;
  }
}
