export const STEP_TIMEOUT_MS = 5 * 60_000;

/** For the status, the Event and `onStatus`, which must also report a step whose time ran out. */
export const REPORT_TIMEOUT_MS = 10_000;

export const isTimeout = (reason: unknown): boolean =>
  reason instanceof Error && reason.name === 'TimeoutError';
