// kustomize has no flag that stops it from fetching a URL or from taking any folder on the machine as a base.
// So each kustomization is checked first, then written back as JSON, which two parsers cannot read differently.
import { readdir, readFile, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { InputError } from '../../../index.js';
import { isInside, type Checkout, type Workspace } from '../../../sandbox/workspace.js';
import { BoundedParser } from '../../../sandbox/parse/parser.js';
import type { YamlDialect } from '../../../sandbox/parse/yaml-dialects.js';
import { isBuiltinPlugin, isRemoteBase, listsUnder, namesRemoteFile } from './fields.js';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export async function confineKustomization(checkout: Checkout, workspace: Workspace): Promise<void> {
  const parser = new BoundedParser(workspace);
  const seen = new Set<string>();
  let plugins = 0;
  const refusal = (file: string, cause: string): InputError =>
    new InputError(`${relative(checkout.root, file)}: ${cause}`);

  async function read(file: string): Promise<string> {
    parser.budget.spend((await stat(file)).size);
    return readFile(file, 'utf8');
  }

  async function parse(text: string, file: string, dialect: YamlDialect): Promise<unknown[]> {
    const documents = await parser.documents(text, relative(checkout.root, file), dialect);
    if (namesRemoteFile(documents)) throw refusal(file, 'a remote file is refused');
    return documents;
  }

  async function locate(folder: string, entry: unknown, file: string): Promise<string> {
    workspace.signal.throwIfAborted();
    if (typeof entry !== 'string' || entry.includes('\n')) throw refusal(file, 'an entry is not a path');
    if (isRemoteBase(entry)) throw refusal(file, 'a remote base or resource is refused');
    const path = resolve(folder, entry);
    const real = isInside(checkout.root, path) ? await realpath(path).catch(() => '') : '';
    if (isInside(checkout.root, real)) return real;
    throw refusal(file, `${JSON.stringify(entry)} does not exist or is outside the checkout`);
  }

  /** An entry is a file or the configuration itself. Returns the name of a checked copy. */
  async function copyPlugin(folder: string, entry: unknown, file: string): Promise<string> {
    let text = String(entry);
    if (!/\n|^\s*\{/.test(text)) {
      const path = await locate(folder, entry, file);
      // kustomize would build the folder into configurations, which could not be checked beforehand.
      if ((await stat(path)).isDirectory())
        throw refusal(path, 'a folder of plugin configurations is refused');
      text = await read(path);
    }
    // kustomize reads a plugin's configuration as YAML 1.2, and a kustomization as YAML 1.1.
    const configs = await parse(text, file, 'yaml-1.2');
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
      const [kustomization = {}] = await parse(await read(file), file, 'yaml-1.1');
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

  if (!(await stat(checkout.target)).isDirectory()) {
    throw new InputError(
      `kustomize needs a folder with a kustomization.yaml, and ${checkout.label} is not one`,
    );
  }
  await visit(checkout.target);
}

/** Removes the file first: if it is a symlink, writing through it could change a file already checked. */
async function replace(file: string, documents: unknown[]): Promise<void> {
  await rm(file, { force: true });
  await writeFile(file, documents.map((document) => JSON.stringify(document)).join('\n---\n'));
}
