// kustomize has no flag that stops it from fetching a URL or from taking any folder on the machine as a base.
// So each kustomization is checked first, then written back as JSON, which two parsers cannot read differently.
import { readdir, readFile, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { loadAll, YAMLException } from 'js-yaml';
import { InputError } from '../../index.js';
import { isInside, type Tree, type Workspace } from '../sources/workspace.js';
import { Budget } from './budget.js';
import {
  isBuiltinPlugin,
  isRemote,
  KUSTOMIZE_SCHEMA,
  listsUnder,
  namesRemoteFile,
} from './kustomize-fields.js';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export async function confineKustomization(tree: Tree, { signal, limits }: Workspace): Promise<void> {
  const budget = new Budget(limits);
  const seen = new Set<string>();
  let plugins = 0;
  const refusal = (file: string, cause: string): InputError =>
    new InputError(`${relative(tree.root, file)}: ${cause}`);

  async function read(file: string): Promise<string> {
    budget.spend((await stat(file)).size);
    return readFile(file, 'utf8');
  }

  function parse(text: string, file: string): unknown[] {
    budget.checkDensity(text, relative(tree.root, file));
    let documents: unknown[];
    try {
      documents = loadAll(text, null, { schema: KUSTOMIZE_SCHEMA, json: true }).filter(
        (value) => value !== null,
      );
    } catch (error) {
      throw refusal(
        file,
        `not valid YAML at line ${error instanceof YAMLException ? error.mark.line + 1 : 1}`,
      );
    }
    budget.spendOn(documents);
    if (namesRemoteFile(documents)) throw refusal(file, 'a remote file is refused');
    return documents;
  }

  async function locate(folder: string, entry: unknown, file: string): Promise<string> {
    signal.throwIfAborted();
    if (typeof entry !== 'string' || entry.includes('\n')) throw refusal(file, 'an entry is not a path');
    if (isRemote(entry)) throw refusal(file, 'a remote base or resource is refused');
    const path = resolve(folder, entry);
    const real = isInside(tree.root, path) ? await realpath(path).catch(() => '') : '';
    if (isInside(tree.root, real)) return real;
    throw refusal(file, `${JSON.stringify(entry)} does not exist or is outside the checkout`);
  }

  /** An entry is a file or the configuration itself. Returns the name of a checked copy. */
  async function copyPlugin(folder: string, entry: unknown, file: string): Promise<string> {
    let text = String(entry);
    if (!/\n|^\s*\{/.test(text)) {
      const path = await locate(folder, entry, file);
      // What a folder builds is not known until kustomize has run.
      if ((await stat(path)).isDirectory())
        throw refusal(path, 'a folder of plugin configurations is refused');
      text = await read(path);
    }
    const configs = parse(text, file);
    if (!configs.every(isBuiltinPlugin)) throw refusal(file, 'a plugin that is not built in is refused');
    const name = `checked-plugin-${++plugins}.yaml`;
    await replace(join(folder, name), configs);
    return name;
  }

  async function visit(folder: string): Promise<void> {
    if (seen.has(folder)) return;
    seen.add(folder);
    const names = (await readdir(folder)).filter((name) => KUSTOMIZATION_FILES.includes(name));
    if (names.length === 0) throw refusal(join(folder, 'kustomization.yaml'), 'no such file');
    for (const file of names.map((name) => join(folder, name))) {
      const [kustomization = {}] = parse(await read(file), file);
      for (const list of listsUnder(kustomization, 'generators', 'transformers', 'validators')) {
        for (const [index, entry] of [...list].entries()) list[index] = await copyPlugin(folder, entry, file);
      }
      await replace(file, [kustomization]);
      for (const entry of listsUnder(kustomization, 'resources', 'bases', 'components').flat()) {
        const path = await locate(folder, entry, file);
        if ((await stat(path)).isDirectory()) await visit(path);
      }
    }
  }

  if (!(await stat(tree.target)).isDirectory()) {
    throw new InputError(`kustomize needs a folder with a kustomization.yaml, and ${tree.label} is not one`);
  }
  await visit(tree.target);
}

/** Never writes through a symlink, which may lead to a file that has been checked already. */
async function replace(file: string, documents: unknown[]): Promise<void> {
  await rm(file, { force: true });
  await writeFile(file, documents.map((document) => JSON.stringify(document)).join('\n---\n'));
}
