import { readlink, realpath, rm, symlink } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { InputError } from '../../index.js';
import { mebibytes, OversizedError, type RenderLimits } from '../../sandbox/limits.js';
import { isInside } from '../../sandbox/workspace.js';

const SYMLINK = '120000';
const SUBMODULE = '160000';

export interface TreeEntry {
  mode: string;
  size: number;
  path: string;
}

/** Reads `git ls-tree -l -z`. */
export function parseTreeEntries(text: string): TreeEntry[] {
  return Array.from(text.matchAll(/(\d+) \w+ \w+ +(\S+)\t([^\0]*)\0/g), ([, mode = '', size, path = '']) => ({
    mode,
    size: Number(size) || 0,
    path,
  }));
}

export function checkTreeSize(entries: TreeEntry[], { checkoutBytes, checkoutFiles }: RenderLimits): void {
  if (entries.length > checkoutFiles) {
    throw new OversizedError(`the checkout has more than ${checkoutFiles} files and folders`);
  }
  if (entries.reduce((total, { size }) => total + size, 0) > checkoutBytes) {
    throw new OversizedError(`the checkout is larger than ${mebibytes(checkoutBytes)}`);
  }
}

/**
 * Refuses a submodule, or a symlink that leaves the checkout, on or under `path`. Returns the real path of
 * `path`, if it exists. Elsewhere in the checkout they are replaced by broken links, so that a renderer that
 * reaches one fails. If it saw an empty folder there, it would leave objects out and they would be pruned.
 */
export async function confineLinks(
  root: string,
  path: string,
  entries: TreeEntry[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const wanted = join(root, path);
  const unusable: string[] = [];
  for (const { mode, path: name } of entries) {
    if (mode !== SUBMODULE && mode !== SYMLINK) continue;
    signal.throwIfAborted();
    // Decoding has lost this name's bytes, so the file could be neither checked nor replaced.
    if (name.includes('\uFFFD')) throw new InputError(`the name ${JSON.stringify(name)} is not UTF-8`);
    const file = join(root, name);
    if (mode === SYMLINK && (await staysInside(root, file))) continue;
    if (isInside(wanted, file) || isInside(file, wanted)) {
      // "Outside" and "nowhere" share a message, or a tenant could learn which of the operator's files exist.
      throw new InputError(
        mode === SYMLINK
          ? `symlink ${JSON.stringify(name)} is refused: it leads outside the checkout, or nowhere`
          : `submodule ${JSON.stringify(name)} is refused: submodules are not fetched`,
      );
    }
    unusable.push(file);
  }
  for (const file of unusable) {
    signal.throwIfAborted();
    await rm(file, { recursive: true });
    // git never checks out a file named .git, so this link is sure to be broken.
    await symlink('.git', file);
  }
  return realpath(wanted).catch(() => undefined);
}

async function staysInside(root: string, link: string): Promise<boolean> {
  if (isAbsolute(await readlink(link))) return false;
  return isInside(root, await realpath(link).catch(() => ''));
}
