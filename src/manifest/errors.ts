const SHOWN = 20;

/** The input, the options or the ledger was refused. Nothing was written. */
export class InputError extends Error {
  override readonly name: string = 'InputError';
  /** One sentence for each thing refused, naming the file, line, object and cause where they are known. */
  readonly problems: readonly string[];

  constructor(problems: string | readonly string[]) {
    const all = typeof problems === 'string' ? [problems] : problems;
    const more = all.length > SHOWN ? [`and ${all.length - SHOWN} more`] : [];
    super([...all.slice(0, SHOWN), ...more].join('\n'));
    this.problems = all;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
