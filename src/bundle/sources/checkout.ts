import { readlink, realpath, rm, symlink } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { InputError } from '../../index.js';
import { isInside, mebibytes, type Limits } from './workspace.js';

const SYMLINK = '120000';
const SUBMODULE = '160000';

export interface Listed {
  mode: string;
  size: number;
  path: string;
}

/** Reads `git ls-tree -l -z`. */
export function parseListing(text: string): Listed[] {
  return Array.from(text.matchAll(/(\d+) \w+ \w+ +(\S+)\t([^\0]*)\0/g), ([, mode = '', size, path = '']) => ({
    mode,
    size: Number(size) || 0,
    path,
  }));
}

export function checkSize(listing: Listed[], { checkoutBytes, checkoutFiles }: Limits): void {
  if (listing.length > checkoutFiles) {
    throw new InputError(`the checkout has more than ${checkoutFiles} files and folders`);
  }
  if (listing.reduce((total, { size }) => total + size, 0) > checkoutBytes) {
    throw new InputError(`the checkout is larger than ${mebibytes(checkoutBytes)}`);
  }
}

/**
 * Refuses the submodules and escaping symlinks on or under `path`, and returns its real path if it exists.
 * Those elsewhere become links to nothing: they harm nobody, and a renderer that reaches one fails
 * where it would otherwise leave objects out and have them pruned.
 */
export async function confine(
  root: string,
  path: string,
  listing: Listed[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const wanted = join(root, path);
  const unusable: string[] = [];
  for (const { mode, path: name } of listing) {
    if (mode !== SUBMODULE && mode !== SYMLINK) continue;
    signal.throwIfAborted();
    // Such a name could not be given back to the file system, to check or to replace it.
    if (name.includes('\uFFFD')) throw new InputError(`the name ${JSON.stringify(name)} is not UTF-8`);
    const file = join(root, name);
    if (mode === SYMLINK && (await staysInside(root, file))) continue;
    if (isInside(wanted, file) || isInside(file, wanted)) {
      // One message for both, or it would tell which of the operator's files exist.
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
    // git checks out no file of this name.
    await symlink('.git', file);
  }
  return realpath(wanted).catch(() => undefined);
}

async function staysInside(root: string, link: string): Promise<boolean> {
  if (isAbsolute(await readlink(link))) return false;
  return isInside(root, await realpath(link).catch(() => ''));
}
