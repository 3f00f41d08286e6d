import { sep } from 'node:path';

const MIB = 2 ** 20;

/** What one render may cost. */
export const LIMITS = {
  /** For each program that it runs. */
  seconds: 60,
  /** Resident memory of each program. Enforced on Linux. */
  memoryBytes: 1024 * MIB,
  /** For the download, and again for the files in it. */
  checkoutBytes: 256 * MIB,
  checkoutFiles: 50_000,
  /** For the manifests, and for anything else that a program prints. */
  outputBytes: 16 * MIB,
};
export type Limits = typeof LIMITS;

export const mebibytes = (bytes: number): string => `${Number((bytes / MIB).toPrecision(4))} MiB`;

/** The surroundings of one render. */
export interface Workspace {
  /** A private folder, with no symlink in its path. The source is in `source` below it. */
  home: string;
  signal: AbortSignal;
  limits: Limits;
}

/** A source on disk. No symlink leads out of `root`. */
export interface Tree {
  root: string;
  /** The folder or file to render. */
  target: string;
  /** How messages name it. */
  label: string;
  /** A file with no extension is a manifest too, as ConfigMap keys often are. */
  handPicked?: boolean;
}

export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}
