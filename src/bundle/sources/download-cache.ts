import { open, readdir, writeFile, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { MIB } from '../../sandbox/limits.js';
import { folderSize } from '../../sandbox/workspace.js';

const CHUNK_BYTES = MIB;

/** The files of one download: a commit's packs, or a chart's archive. They are closed once neither the cache nor a reader holds them. */
interface Pack {
  files: Map<string, FileHandle>;
  holders: number;
}

/**
 * Commits and charts, the most recently used within a bound. They are kept as open files whose names have
 * been deleted with their workspace: they take disk and not memory, no renderer can find them, and
 * a killed operator leaves none behind.
 */
export class DownloadCache {
  private readonly packs: LRUCache<string, Pack>;
  private readonly fetching = new Map<string, Promise<void>>();

  constructor({ downloads = 64, bytes = 512 * MIB } = {}) {
    this.packs = new LRUCache({ max: downloads, maxSize: bytes, dispose: (pack) => void release(pack) });
  }

  /** Fills a folder from the cache, or by `fetch`. Callers with one key share one fetch. */
  async fill(folder: string, key: string, signal: AbortSignal, fetch: () => Promise<unknown>): Promise<void> {
    for (let other; (other = this.fetching.get(key));) await orAbort(other, signal);
    const pack = this.packs.get(key);
    if (pack) return copyPack(pack, folder);

    const own = fetch()
      .then(() => this.keep(key, folder))
      .finally(() => this.fetching.delete(key));
    // The callers that wait get this fetch's error. If it was only cancelled, the next of them fetches instead.
    const shared = own.catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    this.fetching.set(key, shared);
    await Promise.all([own, shared]);
  }

  /** Closes the files, which frees their disk space. */
  clear(): void {
    this.packs.clear();
  }

  private async keep(key: string, folder: string): Promise<void> {
    const pack: Pack = { files: new Map(), holders: 1 };
    try {
      for (const name of await readdir(folder)) pack.files.set(name, await open(join(folder, name)));
      this.packs.set(key, pack, { size: 1 + (await folderSize(folder)) });
    } finally {
      if (!this.packs.has(key)) await release(pack);
    }
  }
}

async function copyPack(pack: Pack, folder: string): Promise<void> {
  pack.holders++;
  try {
    for (const [name, file] of pack.files) await writeFile(join(folder, name), chunksOf(file));
  } finally {
    await release(pack);
  }
}

/** Reads by position, since several readers share the handle. */
async function* chunksOf(file: FileHandle): AsyncGenerator<Buffer> {
  for (let position = 0; ;) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function release(pack: Pack): Promise<void> {
  if (--pack.holders === 0) await Promise.allSettled([...pack.files.values()].map((file) => file.close()));
}

function orAbort(work: Promise<void>, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
