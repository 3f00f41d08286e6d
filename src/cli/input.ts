import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../manifest/errors.js';
import type { Manifest } from '../manifest/object.js';
import { MAX_INPUT_BYTES, parseManifests } from '../manifest/parse.js';
import { causeOf } from './file-error.js';
import type { InputFlags } from './flags.js';

const STDIN = '-';

/** The objects of every `-f`, in order. The size limit is for all of them together. */
export async function readObjects(flags: InputFlags): Promise<Manifest[]> {
  const paths = flags.filename ?? [];
  if (paths.indexOf(STDIN) !== paths.lastIndexOf(STDIN)) throw new InputError('-f - can be given only once');
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const texts: { source: string; text: string }[] = [];
  let room = MAX_INPUT_BYTES;
  for (const path of paths) {
    for (const file of await naming(path, () => filesAt(path, flags))) {
      const source = file === STDIN ? 'stdin' : file;
      await naming(source, async () => {
        const bytes = await readAtMost(file, room);
        room -= bytes.length;
        texts.push({ source, text: decoder.decode(bytes) });
      });
    }
  }
  return texts.flatMap(({ source, text }) => parseManifests(text, { source }));
}

async function naming<T>(source: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw new InputError(`${source}: ${causeOf(error)}`);
  }
}

function filesAt(path: string, { recursive = false, allowEmpty }: InputFlags): string[] {
  if (path === STDIN || !statSync(path).isDirectory()) return [path];
  const files = manifestsIn(path, recursive);
  // Beside another -f, a wrong folder would pass for one whose objects are to be pruned.
  if (files.length > 0 || allowEmpty) return files;
  throw new Error(
    `the folder has no .yaml, .yml or .json file${recursive ? '' : '; -R reads its folders too'}`,
  );
}

function manifestsIn(folder: string, recursive: boolean): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return recursive ? manifestsIn(path, true) : [];
      return /\.(ya?ml|json)$/.test(entry.name) ? [path] : [];
    });
}

async function readAtMost(file: string, limit: number): Promise<Buffer> {
  const check = (size: number): void => {
    if (size > limit)
      throw new Error(`the input is larger than the limit of ${MAX_INPUT_BYTES / 2 ** 20} MiB`);
  };
  const stats = file === STDIN ? undefined : statSync(file);
  if (stats?.isFile()) {
    check(stats.size);
    return readFileSync(file);
  }
  // A pipe has no size to ask for.
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (stats ? createReadStream(file) : process.stdin) as AsyncIterable<Buffer>) {
    check((size += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
