import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';

/** A file's content, a symlink, a submodule at some commit, or null to delete it. */
export type Files = Record<string, string | Buffer | { symlink: string } | { submodule: string } | null>;

export interface Repository {
  url: string;
  /** Commits on top of the branch, which starts from the last commit if it is new. Returns the commit ID. */
  commit(files: Files, options?: { branch?: string }): Promise<string>;
  /** An annotated tag on the last commit. */
  tag(name: string): Promise<void>;
  deleteBranch(name: string): Promise<void>;
}

/** `auth` and `hang` can be changed while it runs. */
export interface GitServer {
  url: string;
  /** The credentials that it demands. */
  auth?: { username: string; password: string };
  /** Accept requests and never answer. */
  hang: boolean;
  /** The path of every request so far. */
  requests: string[];
  /** How many times it has sent a pack. Asking for the refs is not a fetch. */
  fetches: number;
  /** How many unanswered requests still have their connection open. */
  hanging(): number;
  /** A new repository whose default branch is `main`, with a first commit if files are given. */
  repository(name: string, files?: Files, hash?: 'sha1' | 'sha256'): Promise<Repository>;
  close(): Promise<void>;
}

const ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.invalid',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.invalid',
};

/** Smart HTTP on loopback, served by `git http-backend`. */
export async function startGitServer(
  options: Partial<Pick<GitServer, 'auth' | 'hang'>> & { tls?: { key: string; cert: string } } = {},
): Promise<GitServer> {
  const root = await mkdtemp(join(tmpdir(), 'git-server-'));
  const unanswered = new Set<ServerResponse>();
  const http = options.tls ? createTlsServer(options.tls) : createServer();
  http.on('request', (request: IncomingMessage, response: ServerResponse) => {
    server.requests.push(request.url ?? '');
    const expected = server.auth && `Basic ${btoa(`${server.auth.username}:${server.auth.password}`)}`;
    if (server.hang) {
      unanswered.add(response.on('close', () => unanswered.delete(response)));
    } else if (expected && request.headers.authorization !== expected) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    } else {
      serve(root, request, response, () => server.fetches++).catch(() => response.destroy());
    }
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');

  const server: GitServer = {
    url: `${options.tls ? 'https' : 'http'}://127.0.0.1:${(http.address() as AddressInfo).port}`,
    auth: options.auth,
    hang: options.hang ?? false,
    requests: [],
    fetches: 0,
    hanging: () => unanswered.size,
    async repository(name, files, hash = 'sha1') {
      const repository = await createRepository(join(root, `${name}.git`), `${server.url}/${name}.git`, hash);
      if (files) await repository.commit(files);
      return repository;
    },
    async close() {
      http.close().closeAllConnections();
      await rm(root, { recursive: true, force: true, maxRetries: 3 });
    },
  };
  return server;
}

async function serve(
  root: string,
  request: IncomingMessage,
  response: ServerResponse,
  onPack: () => void,
): Promise<void> {
  const { pathname, search } = new URL(request.url ?? '', 'http://localhost');
  const backend = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      ...ENV,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol']?.toString(),
      REQUEST_METHOD: request.method,
      PATH_INFO: pathname.replace('.git/', '.git/.git/'),
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    },
  });
  request.pipe(backend.stdin).on('error', () => response.destroy());
  const output = await buffer(backend.stdout);
  if (output.includes('PACK\0')) onPack();
  const end = output.indexOf('\r\n\r\n');
  const lines = output.subarray(0, end).toString().split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
  response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
}

async function createRepository(folder: string, url: string, hash: string): Promise<Repository> {
  const git = async (...args: string[]): Promise<string> =>
    (await promisify(execFile)('git', args, { cwd: folder, env: ENV })).stdout.trim();
  await mkdir(folder, { recursive: true });
  await git('init', '--initial-branch=main', `--object-format=${hash}`);
  let last: string | undefined;

  return {
    url,
    async commit(files, { branch = 'main' } = {}) {
      const ref = `refs/heads/${branch}`;
      const parent = existsSync(join(folder, '.git', ref)) ? ref : last;
      // HEAD never moves, so the default branch stays `main` for a fetch that arrives meanwhile.
      if (parent) await git('read-tree', '--reset', '-u', parent);
      for (const [name, content] of Object.entries(files)) await place(join(folder, name), content);
      await git('add', '--all', '--force');
      for (const [name, content] of Object.entries(files)) {
        if (content instanceof Object && 'submodule' in content) {
          await git('update-index', '--add', '--cacheinfo', `160000,${content.submodule},${name}`);
        }
      }
      last = await git(
        'commit-tree',
        await git('write-tree'),
        '-m',
        'change',
        ...(parent ? ['-p', parent] : []),
      );
      await git('update-ref', ref, last);
      return last;
    },
    tag: async (name) => void (await git('tag', '--force', '-m', name, name, last ?? 'HEAD')),
    deleteBranch: async (name) => void (await git('update-ref', '-d', `refs/heads/${name}`)),
  };
}

async function place(path: string, content: Files[string]): Promise<void> {
  await rm(path, { recursive: true, force: true });
  if (content === null) return;
  await mkdir(dirname(path), { recursive: true });
  if (typeof content === 'string' || Buffer.isBuffer(content)) await writeFile(path, content);
  else if ('symlink' in content) await symlink(content.symlink, path);
}
