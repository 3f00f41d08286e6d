import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Inventory } from '../cluster/inventory.js';
import type { ApplyOptions } from '../inventory/options.js';
import type { Result } from '../inventory/result.js';
import { decodeText } from '../manifest/encoding.js';
import { InputError } from '../manifest/errors.js';
import type { Manifest } from '../manifest/object.js';
import { MAX_INPUT_BYTES, parseTexts, parseTextsAsync, type Text } from '../manifest/parse.js';
import { causeOf } from '../messages/file-error.js';
import { shellWord } from '../messages/shell.js';
import type { ChartFlags } from './chart-flags.js';
import type { InputFlags, RunFlags } from './flags.js';
import { buildKustomization } from './kustomize.js';

const STDIN = '-';

/** `apply` and `diff`, for the objects that the flags name. */
type InputVerbs = Record<'apply' | 'diff', (inventory: Inventory, options: ApplyOptions) => Promise<Result>>;

/** The objects of `-k`, or of every `-f` in order. The limits are for all of them together. */
export const readObjects = async (flags: InputFlags): Promise<Manifest[]> =>
  parseTexts(await readTexts(flags));

export async function objectsToAdopt(name: string, flags: RunFlags & ChartFlags): Promise<Manifest[]> {
  if (flags.chart === undefined) return readObjects(flags);
  const { renderForCommand } = await import('./chart.js');
  return (await renderForCommand(name, flags.chart, { ...flags, adopt: true })).objects;
}

export async function withInput<T>(
  name: string,
  flags: RunFlags & ChartFlags,
  use: (verbs: InputVerbs) => Promise<T>,
): Promise<T> {
  if (flags.chart === undefined) {
    return whileParsing(flags, (objects) =>
      use({
        apply: (inventory, options) => inventory.apply(objects, options),
        diff: (inventory, options) => inventory.diff(objects, options),
      }),
    );
  }
  const { renderForCommand } = await import('./chart.js');
  const chart = await renderForCommand(name, flags.chart, flags);
  return use({
    apply: (inventory, given) => chart.use(given, (options) => inventory.apply(chart.objects, options)),
    diff: (inventory, given) =>
      chart.use({ ...given, dryRun: true }, (options) => inventory.diff(chart.objects, options)),
  });
}

/** Starts `use` while the objects are still being parsed. A fault in the input is reported before any other. */
async function whileParsing<T>(
  flags: InputFlags,
  use: (objects: Promise<Manifest[]>) => Promise<T>,
): Promise<T> {
  const objects = parseTextsAsync(await readTexts(flags));
  const [parsed, used] = await Promise.allSettled([objects, use(objects)]);
  if (parsed.status === 'rejected') throw parsed.reason;
  if (used.status === 'rejected') throw used.reason;
  return used.value;
}

async function readTexts(flags: InputFlags): Promise<Text[]> {
  const { filename: paths = [], kustomize: folder } = flags;
  if (folder !== undefined) {
    if (paths.length > 0 || flags.recursive) throw new InputError('-k cannot be used with -f or -R');
    const text = await naming(folder, () => buildKustomization(folder));
    return [{ source: `${folder} (as built)`, text }];
  }
  if (paths.indexOf(STDIN) !== paths.lastIndexOf(STDIN)) throw new InputError('-f - can be given only once');
  const texts: Text[] = [];
  let room = MAX_INPUT_BYTES;
  for (const path of paths) {
    for (const file of await naming(path, () => filesAt(path, flags))) {
      const source = file === STDIN ? 'stdin' : file;
      await naming(source, async () => {
        const bytes = await readAtMost(file, room);
        room -= bytes.length;
        const text = decodeText(bytes);
        if (isKustomization(file, text)) {
          throw new Error(
            `this is a kustomization; to build it, pass -k ${shellWord(dirname(file))} in place of -f`,
          );
        }
        texts.push({ source, text });
      });
    }
  }
  return texts;
}

/** Flux has a resource named Kustomization, which is often kept in a file of this name too. */
function isKustomization(file: string, text: string): boolean {
  if (!/^(kustomization\.ya?ml|Kustomization)$/.test(basename(file))) return false;
  const apiVersion = /\bapiVersion"?: *["']?([\w.-]+)/.exec(text)?.[1];
  return apiVersion === 'kustomize.config.k8s.io' || /^(resources|bases|\w+Generator):/m.test(text);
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
      return /\.(ya?ml|json)$|^Kustomization$/.test(entry.name) ? [path] : [];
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
