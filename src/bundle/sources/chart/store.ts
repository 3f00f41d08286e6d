import { createHash } from 'node:crypto';
import { mkdtemp, readFile, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { InputError } from '../../../index.js';
import { checksum } from '../../../sandbox/checksum.js';
import { inWorkspace, type RenderBounds, type Workspace } from '../../../sandbox/workspace.js';
import type { DownloadCache } from '../download-cache.js';
import { isRegistry, type ChartAddress } from './access.js';
import { findManifest, pullManifest, type ChartVersion } from './registry.js';
import { openRepository } from './repository.js';

const ARCHIVE = 'chart.tgz';

/** What a range meant when it was last asked for. */
interface Answer extends ChartVersion {
  askedAt: number;
  /** The checksum of the repository's index. */
  index?: string;
}

/** With the credentials in every key, a tenant never gets a chart that only another tenant could download. */
export const chartKey = ({ repository, login, ca }: ChartAddress, ...parts: string[]): string =>
  checksum([JSON.stringify([repository, login, ca]), ...parts]);

/** Resolves and downloads charts for all Bundles. */
export class ChartStore {
  private readonly answers = new LRUCache<string, Answer>({ max: 4096 });
  /** The archive's digest, for each version in a repository. */
  private readonly digests = new LRUCache<string, string>({ max: 4096 });
  /** helm takes hundreds of megabytes to parse a large index, so a repository is asked by one Bundle at a time. */
  private readonly queues = new LRUCache<string, PQueue>({
    max: 4096,
    memoMethod: () => new PQueue({ concurrency: 1 }),
  });

  constructor(private readonly downloads: DownloadCache) {}

  /** Asks the server which version the range means now. */
  resolve(address: ChartAddress, bounds: RenderBounds): Promise<ChartVersion> {
    const key = chartKey(address, address.name, address.version);
    const since = performance.now();
    const ask = async (): Promise<ChartVersion> => {
      const last = this.answers.get(key);
      if (last && last.askedAt >= since) return last;
      const askedAt = performance.now();
      const found = await inWorkspace(bounds, (workspace) =>
        isRegistry(address) ? findManifest(address, workspace) : this.findInIndex(address, last, workspace),
      );
      this.answers.set(key, { ...found, askedAt });
      return found;
    };
    return this.queues
      .memo(isRegistry(address) ? key : chartKey(address))
      .add(ask, { signal: bounds.signal });
  }

  /** Puts the archive into an empty folder, and gives its path. */
  async save(
    address: ChartAddress,
    { version, digest }: ChartVersion,
    folder: string,
    bounds: RenderBounds,
  ): Promise<string> {
    const path = join(folder, ARCHIVE);
    // The credentials lie in a workspace of their own, which is gone before the chart is rendered.
    const download = async (workspace: Workspace): Promise<void> => {
      if (isRegistry(address)) return rename((await pullManifest(address, digest, workspace)).archive, path);
      const { archive } = await (await openRepository(address, workspace)).pull(version);
      if ((await digestOf(archive)) === digest) return rename(archive, path);
      this.answers.delete(chartKey(address, address.name, address.version));
      this.digests.delete(chartKey(address, address.name, version));
      throw new InputError(`version ${version} of ${address.name} was replaced while it was being read`);
    };
    await this.downloads.fill(folder, chartKey(address, digest), bounds.signal, () =>
      inWorkspace(bounds, download),
    );
    return path;
  }

  private async findInIndex(
    address: ChartAddress,
    last: Answer | undefined,
    workspace: Workspace,
  ): Promise<Omit<Answer, 'askedAt'>> {
    const repository = await openRepository(address, workspace);
    const index = checksum([repository.index]);
    if (last?.index === index) return last;
    const version = await repository.findVersion();
    const key = chartKey(address, address.name, version);
    const known = this.digests.get(key);
    // If the index gives digests and ours is not among them, the version was published again.
    const isCurrent =
      known &&
      (repository.index.includes(known.slice('sha256:'.length)) || !repository.index.includes('digest'));
    if (isCurrent) return { version, digest: known, index };

    const { archive } = await repository.pull(version);
    const digest = await digestOf(archive);
    const folder = await mkdtemp(join(workspace.home, 'keep-'));
    await this.downloads.fill(folder, chartKey(address, digest), workspace.signal, () =>
      rename(archive, join(folder, ARCHIVE)),
    );
    this.digests.set(key, digest);
    return { version, digest, index };
  }
}

const digestOf = async (file: string): Promise<string> =>
  `sha256:${createHash('sha256')
    .update(await readFile(file))
    .digest('hex')}`;
