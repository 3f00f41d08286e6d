import { mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../index.js';
import type { GitSource } from '../spec.js';
import { checkSize, confine, parseListing } from './checkout.js';
import { gitAccess } from './git-access.js';
import { parseAddress } from './git-address.js';
import { run, type Invocation } from './program.js';
import { mebibytes, type Tree, type Workspace } from './workspace.js';

const COMMIT = 'FETCH_HEAD^{commit}';

/** Fetches one commit. The repository and the credentials lie beside the checkout, out of a renderer's reach. */
export async function checkOut(
  source: GitSource,
  readSecret: (name: string) => Promise<Record<string, Buffer>>,
  workspace: Workspace,
): Promise<Tree> {
  const { home, limits } = workspace;
  const address = parseAddress(source);
  const { url, ref, path } = address;
  const secret = source.secretName
    ? { name: source.secretName, data: await readSecret(source.secretName) }
    : undefined;
  const { env, redact } = await gitAccess(address, secret, workspace);
  const [repository, root] = [join(home, 'repository'), join(home, 'source')];
  const git = (args: string[], watch?: Invocation['watch']): Promise<string> =>
    run(
      { command: ['git', ...args], env: { ...env, GIT_DIR: repository, GIT_WORK_TREE: root }, redact, watch },
      workspace,
    );
  const downloadCause = async (): Promise<string | undefined> =>
    (await folderSize(join(repository, 'objects/pack'))) > limits.checkoutBytes
      ? `downloaded more than ${mebibytes(limits.checkoutBytes)}`
      : undefined;

  await mkdir(root);
  await git(['init', '--quiet', '--template=']);
  // The repository's own attributes could make a file larger on disk than the listing says.
  await mkdir(join(repository, 'info'));
  await writeFile(join(repository, 'info/attributes'), '* -text -ident -filter -working-tree-encoding\n');
  await git(
    ['fetch', '--quiet', '--depth=1', '--no-tags', '--no-recurse-submodules', '--', url, ref],
    downloadCause,
  );

  const listing = parseListing(await git(['ls-tree', '-r', '-t', '-l', '-z', COMMIT]));
  checkSize(listing, limits);
  await git(['read-tree', '--reset', '-u', COMMIT]);
  const label = `path ${JSON.stringify(path)} of ${url} at ${ref}`;
  const target = await confine(root, path, listing, workspace.signal);
  if (target === undefined) throw new InputError(`${label} does not exist`);
  return { root, target, label };
}

async function folderSize(folder: string): Promise<number> {
  const files = await Promise.all((await readdir(folder)).map((name) => stat(join(folder, name))));
  return files.reduce((total, { size }) => total + size, 0);
}
