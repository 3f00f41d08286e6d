import { listSome } from '../messages/list.js';
import type { Problem } from '../messages/remedy.js';

const SHOWN = 20;

/** The input, the options or the ledger was refused. Nothing was written. */
export class InputError extends Error {
  override readonly name: string = 'InputError';
  /** One sentence for each thing refused, naming the file, line, object and cause where they are known. */
  readonly problems: readonly string[];

  constructor(problems: string | readonly string[]) {
    const all = typeof problems === 'string' ? [problems] : problems;
    super(listSome(all, SHOWN, '\n'));
    this.problems = all;
  }
}

/** An `InputError` whose problems have remedies. A run words them for its caller before it rejects. */
export class RefusalError extends InputError {
  constructor(readonly refusals: readonly Problem[]) {
    super(refusals.map(({ message }) => message));
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
