import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../index.js';
import { checksum } from '../../sandbox/checksum.js';
import { mebibytes } from '../../sandbox/limits.js';
import { runProgram, type Invocation } from '../../sandbox/program.js';
import type { GitSource } from '../spec.js';
import {
  folderSize,
  inWorkspace,
  type Checkout,
  type RenderBounds,
  type Workspace,
} from '../../sandbox/workspace.js';
import type { DownloadCache } from './download-cache.js';
import { gitAccess } from './git-access.js';
import { parseGitAddress, type GitAddress } from './git-address.js';
import { pickRef, type RemoteRef } from './git-refs.js';
import { checkTreeSize, confineLinks, parseTreeEntries } from './git-tree.js';
import type { SourceFiles, SourceSecret } from './source.js';

type Git = (args: string[], options?: Pick<Invocation, 'label' | 'checkSize'>) => Promise<string>;

/** Asks the server which commit the ref names. That commit is fetched only when it is checked out. */
export async function resolveGit(
  source: GitSource,
  secret: SourceSecret | undefined,
  downloads: DownloadCache,
  bounds: RenderBounds,
): Promise<SourceFiles> {
  const address = parseGitAddress(source);
  const { url, ref, path } = address;
  const remote: RemoteRef = /^([\da-f]{40}|[\da-f]{64})$/i.test(ref)
    ? { id: ref.toLowerCase(), commit: ref.toLowerCase() }
    : await inWorkspace(bounds, async (workspace) => askRemote(await gitIn(workspace), address));
  // With the credentials in the key, a tenant never gets a commit that only another tenant could fetch.
  const cacheKey = checksum([url, remote.commit, ...Object.entries(secret?.data ?? {}).flat()]);

  /** The repository and the credentials lie beside the checkout, out of a renderer's reach. */
  async function gitIn(workspace: Workspace): Promise<Git> {
    const { env, redact } = await gitAccess(address, secret, workspace);
    const folders = {
      GIT_DIR: join(workspace.home, 'repository'),
      GIT_WORK_TREE: join(workspace.home, 'source'),
    };
    return (args, options) =>
      runProgram({ command: ['git', ...args], env: { ...env, ...folders }, redact, ...options }, workspace);
  }

  async function checkOut(workspace: Workspace): Promise<Checkout> {
    const { home, limits, signal } = workspace;
    const [repository, root] = [join(home, 'repository'), join(home, 'source')];
    const git = await gitIn(workspace);
    await mkdir(root);
    await git([
      'init',
      '--quiet',
      '--template=',
      `--object-format=${remote.commit.length === 64 ? 'sha256' : 'sha1'}`,
    ]);
    // The repository's own attributes could make a file larger on disk than ls-tree says.
    await mkdir(join(repository, 'info'));
    await writeFile(join(repository, 'info/attributes'), '* -text -ident -filter -working-tree-encoding\n');

    const packs = join(repository, 'objects/pack');
    const checkSize = async (): Promise<string | undefined> =>
      (await folderSize(packs)) > limits.checkoutBytes
        ? `downloaded more than ${mebibytes(limits.checkoutBytes)}`
        : undefined;
    const flags = ['--quiet', '--depth=1', '--no-tags', '--no-recurse-submodules'];
    await downloads.fill(packs, cacheKey, signal, () =>
      git(['fetch', ...flags, '--', url, remote.id], { checkSize }),
    );

    const commit = `${remote.commit}^{commit}`;
    const entries = parseTreeEntries(await git(['ls-tree', '-r', '-t', '-l', '-z', commit]));
    checkTreeSize(entries, limits);
    await git(['read-tree', '--reset', '-u', commit]);
    const label = `path ${JSON.stringify(path)} of ${url} at ${ref}`;
    const target = await confineLinks(root, path, entries, signal);
    if (target === undefined) throw new InputError(`${label} does not exist`);
    return { root, target, label };
  }

  const revision = remote.name ? `${remote.name}@${remote.commit}` : remote.commit;
  return { revision, key: `${cacheKey} ${path}`, checkOut };
}

async function askRemote(git: Git, { url, ref }: GitAddress): Promise<RemoteRef> {
  // Without these flags the server also sends a ref for every pull request that it ever had.
  const scope = ref === 'HEAD' || ref.includes('/') ? [] : ['--heads', '--tags'];
  const args = ['ls-remote', '--symref', ...scope, '--', url, ref, `${ref}^{}`];
  const found = pickRef(await git(args, { label: 'git fetch' }), ref);
  if (!found) throw new InputError(`git fetch failed: couldn't find remote ref ${ref}`);
  return found;
}
