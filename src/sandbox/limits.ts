import { InputError } from '../manifest/errors.js';
import { MAX_INPUT_BYTES } from '../manifest/parse.js';

export const MIB = 2 ** 20;

/** What one render may cost. */
export const RENDER_LIMITS = {
  /** For each program that it runs. */
  seconds: 60,
  /** Resident memory of each program. Enforced on Linux. */
  memoryBytes: 1024 * MIB,
  /** For the download, and again for the files in it. */
  checkoutBytes: 256 * MIB,
  checkoutFiles: 50_000,
  /** For the manifests, and for anything else that a program prints. */
  outputBytes: 16 * MIB,
  /** No ledger holds this many, however short their names. */
  objects: 30_000,
};
export type RenderLimits = typeof RENDER_LIMITS;

/** For a chart that the caller trusts: only what any input is held to. */
export const TRUSTED_LIMITS: RenderLimits = {
  ...RENDER_LIMITS,
  seconds: Infinity,
  memoryBytes: Infinity,
  outputBytes: MAX_INPUT_BYTES,
};

/** The same source would fail the same way, and at a high cost, so it is not tried again until it changes. */
export class OversizedError extends InputError {}

export const mebibytes = (bytes: number): string => `${Number((bytes / MIB).toPrecision(4))} MiB`;
