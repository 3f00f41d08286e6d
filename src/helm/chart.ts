import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, posix, relative } from 'node:path';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { InputError } from '../manifest/errors.js';
import { textAt } from '../manifest/object.js';
import { checksum } from '../sandbox/checksum.js';
import { mebibytes, OversizedError } from '../sandbox/limits.js';
import { isInside, type Checkout, type RenderBounds } from '../sandbox/workspace.js';
import { readIgnoreRules } from './ignore.js';

const TAR_BLOCK = 512;
/** The files whose text can decide what a chart asks of the cluster, and what its errors say. */
const TEMPLATE_OR_VALUES = /(^|\/)(templates\/|values\.yaml$)/;

export interface Chart {
  /** Its folder or archive. */
  path: string;
  /** Covers every file of the chart, and nothing else in the repository. */
  checksum: string;
  /** Its templates and default values, those of its dependencies included. */
  text: string;
}

/** `root` is the folder that no symlink of an untrusted chart may leave. */
export async function readChart(
  path: string,
  root: string,
  { signal, limits, trusted }: RenderBounds,
): Promise<Chart> {
  // A working copy holds files that change by themselves, which a commit does not.
  const isIgnored = trusted ? await readIgnoreRules(path) : () => false;
  const checksums: string[] = [];
  const texts: Buffer[] = [];
  const seen = new Set<string>();
  let [unpackedBytes, unpackedFiles, textBytes] = [0, 0, 0];

  async function collectText(name: string, content: Buffer): Promise<void> {
    signal.throwIfAborted();
    if (name.endsWith('.tgz')) {
      // helm says what is wrong with an archive that cannot be unpacked.
      const options = { maxOutputLength: limits.checkoutBytes };
      const tar = await promisify(gunzip)(content, options).catch((error: unknown) => {
        if (textAt(error, 'code') === 'ERR_BUFFER_TOO_LARGE')
          throw tooLarge('archives', limits.checkoutBytes);
      });
      unpackedBytes += tar?.length ?? limits.checkoutBytes / 4;
      if (unpackedBytes > limits.checkoutBytes) throw tooLarge('archives', limits.checkoutBytes);
      for (const [inner, file] of tar ? filesInTar(tar) : []) {
        if (++unpackedFiles > limits.checkoutFiles)
          throw new OversizedError(`the chart's archives hold more than ${limits.checkoutFiles} files`);
        await collectText(inner, file);
      }
    } else if (TEMPLATE_OR_VALUES.test(name)) {
      textBytes += content.length;
      if (textBytes > 2 * limits.outputBytes) throw tooLarge('templates', 2 * limits.outputBytes);
      texts.push(content);
    }
  }

  async function visit(file: string): Promise<void> {
    const name = relative(path, file) || 'chart.tgz';
    const real = await realpath(file).catch(() => '');
    const isFolder = real !== '' && (await stat(real)).isDirectory();
    if (file !== path && isIgnored(name, isFolder)) return;
    if (!real || !(trusted || isInside(root, real))) {
      throw new InputError(
        `symlink ${JSON.stringify(name)} is refused: it leads outside the chart, or nowhere`,
      );
    }
    if (seen.has(real)) {
      checksums.push(name, relative(root, real));
      return;
    }
    seen.add(real);
    if (isFolder) {
      for (const child of (await readdir(file)).sort()) await visit(join(file, child));
      return;
    }
    const content = await readFile(file);
    checksums.push(name, checksum([content]));
    await collectText(name, content);
  }

  await visit(path);
  return { path, checksum: checksum(checksums), text: Buffer.concat(texts).toString() };
}

const tooLarge = (what: string, limit: number): OversizedError =>
  new OversizedError(`the chart's ${what} are damaged, or larger than ${mebibytes(limit)}`);

/** A chart's folder, its archive, or a folder that holds one archive. */
export async function findChart({ target, label }: Checkout): Promise<string> {
  if ((await stat(target)).isDirectory()) {
    const names = await readdir(target);
    if (names.includes('Chart.yaml')) return target;
    const [archive, another] = names.filter((name) => name.endsWith('.tgz'));
    if (archive && !another) return join(target, archive);
  } else if (target.endsWith('.tgz')) {
    return target;
  }
  throw new InputError(`helm needs a Chart.yaml or one .tgz chart, and ${label} has neither`);
}

/** A file of a packaged chart, by its path from the chart's folder. */
export async function fileInArchive(
  archive: string,
  name: string,
  { limits }: RenderBounds,
): Promise<Buffer | undefined> {
  const options = { maxOutputLength: limits.checkoutBytes };
  const tar = await promisify(gunzip)(await readFile(archive), options).catch(() => Buffer.alloc(0));
  for (const [path, content] of filesInTar(tar)) {
    if (path.replace(/^\/?[^/]+\//, '') === posix.normalize(name)) return content;
  }
  return undefined;
}

/** A header block holds the name at byte 0, the size in octal at 124, and a long name's folders at 345. */
function* filesInTar(tar: Buffer): Generator<[name: string, content: Buffer]> {
  for (let at = 0; at + TAR_BLOCK <= tar.length;) {
    const field = (start: number, length: number): string =>
      tar.toString('utf8', at + start, at + start + length).replace(/\0[^]*/, '');
    const size = parseInt(field(124, 12), 8);
    if (!(size >= 0)) return;
    yield [`${field(345, 155)}/${field(0, 100)}`, tar.subarray(at + TAR_BLOCK, at + TAR_BLOCK + size)];
    at += TAR_BLOCK * (1 + Math.ceil(size / TAR_BLOCK));
  }
}
