/**
 * Throw it from `render` or `preflight` while something that the owner needs is not there yet. It is no failure:
 * `Ready` is `Unknown`, and the owner is rendered again when what it read changes.
 */
export class Waiting extends Error {
  override readonly name: string = 'Waiting';
  /** For `Ready`. `Progressing` by default. */
  readonly reason: string;
  /** When to render again at the latest, for something that no watch shows. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: ErrorOptions & { reason?: string; retryAfterMs?: number } = {}) {
    super(message, options);
    this.reason = options.reason ?? 'Progressing';
    this.retryAfterMs = options.retryAfterMs;
  }
}

/**
 * Throw it from `render` or `preflight` for a fault that only a person can mend. `Ready` is `False` and `Stalled`
 * is `True`. It is not tried again until the owner or what it read changes.
 */
export class Stalled extends Error {
  override readonly name: string = 'Stalled';
  /** For both conditions. `Stalled` by default. */
  readonly reason: string;

  constructor(message: string, options: ErrorOptions & { reason?: string } = {}) {
    super(message, options);
    this.reason = options.reason ?? 'Stalled';
  }
}
