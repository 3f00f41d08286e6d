// Processes and folders that cannot outlive this process. Each has a shell that reads from a pipe to us, and
// the pipe closes however this process ends, SIGKILL included.
import { spawn, type ChildProcess } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const TETHER = '(read _ <&3; kill -9 $$) >/dev/null 2>&1 & exec "$@" 3<&-';
// The pause lets the killed programs stop writing to the folder.
const SWEEP = 'read _; sleep 1; rm -rf "$0"';

export interface TetherOptions {
  /** For stdin, stdout and stderr. */
  stdio: ('pipe' | 'ignore' | number)[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
}

/** The child leads a process group of its own. */
export function spawnTethered(program: string, args: string[], options: TetherOptions): ChildProcess {
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', program, ...args], {
    ...options,
    stdio: [...options.stdio, 'pipe'],
    detached: true,
  });
  const pipe = (child.stdio[3] as Socket).unref();
  return child.on('exit', () => pipe.destroy());
}

export function tetheredFolder(): { path: string; remove: () => void } {
  const path = mkdtempSync(join(tmpdir(), 'kube-inventory-'));
  const sweeper = spawn('/bin/sh', ['-c', SWEEP, path], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  sweeper.unref();
  if (sweeper.stdin instanceof Socket) sweeper.stdin.unref();
  const remove = (): void => {
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
    sweeper.kill('SIGKILL');
  };
  return { path, remove };
}
