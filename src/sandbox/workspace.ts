import { mkdtemp, readdir, realpath, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import type { RenderLimits } from './limits.js';

/** What stops a render: its caller, or a limit. */
export interface RenderBounds {
  signal: AbortSignal;
  limits: RenderLimits;
  /** The source is the caller's own. Programs get this process's environment, and may read any file. */
  trusted?: boolean;
}

export interface Workspace extends RenderBounds {
  /** A private temporary folder, with no symlink in its path. The source's files go in `home/source`. */
  home: string;
}

/** A source's files on disk. No symlink leads out of `root`. */
export interface Checkout {
  root: string;
  /** The folder or file to render. */
  target: string;
  /** How messages name it. */
  label: string;
  /** Read a file with no extension as a manifest too, since ConfigMap keys often have none. */
  extensionOptional?: boolean;
}

/** Runs `work` in a new temporary folder, and removes the folder however `work` ends. */
export async function inWorkspace<T>(
  { signal, limits, trusted }: RenderBounds,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const home = await mkdtemp(join(await realpath(tmpdir()), 'kube-inventory-'));
  try {
    return await work({ home, signal, limits, trusted });
  } catch (error) {
    if (error instanceof Error && error.message.includes(home)) {
      error.message = withoutHome(error.message, home);
    }
    throw error;
  } finally {
    await rm(home, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** The folder's name is random, and a message that differs each time costs a status write on every retry. */
export function withoutHome(message: string, home: string): string {
  return message.replaceAll(`${home}/source/`, '').replaceAll(home, '');
}

export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

/** The paths of the regular files in and below a folder, sorted. */
export async function filesBelow(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries.flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : [])).sort();
}

export async function folderSize(folder: string): Promise<number> {
  const files = await Promise.all((await filesBelow(folder)).map((file) => stat(file)));
  return files.reduce((total, { size }) => total + size, 0);
}
