import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { access, constants, readFile, stat } from 'node:fs/promises';
import { delimiter, resolve } from 'node:path';
import { InputError } from '../manifest/errors.js';
import { mebibytes, OversizedError } from './limits.js';
import { withoutHome, type Workspace } from './workspace.js';

const WATCH_MS = 100;
const STDERR_BYTES = 64 * 1024;
const MESSAGE_LENGTH = 1000;

export interface Invocation {
  /** The program and its arguments. */
  command: [string, ...string[]];
  /** Names it in messages. By default, the first two words of the command. */
  label?: string;
  /** Unless the source is trusted, nothing is inherited from this process, not even PATH. */
  env?: Record<string, string | undefined>;
  /** Takes out of stderr what must not be shown. */
  redact?: (stderr: string) => string;
  /** For a program that reports a failure on stdout, whatever its exit code: finds its cause there. */
  failureIn?: (stdout: string) => string | undefined;
  /** Return stderr too, after stdout. */
  withStderr?: boolean;
  /** Polled while it runs. Once it has written too much to disk, this says so, which stops it. */
  checkSize?: () => Promise<string | undefined>;
}

/** Runs a program with no shell, within the limits, and returns what it printed. */
export async function runProgram(
  invocation: Invocation,
  { home, signal, limits, trusted }: Workspace,
): Promise<string> {
  const { command, env, redact = String, checkSize } = invocation;
  const label = invocation.label ?? command.slice(0, 2).join(' ');
  const [program, ...args] = command;
  const file = trusted ? program : await findOnPath(program);
  signal.throwIfAborted();
  const child = spawn(file, args, {
    cwd: trusted ? undefined : home,
    env: {
      ...(trusted ? process.env : { HOME: home, TMPDIR: home, PATH: '/nonexistent', LC_ALL: 'C' }),
      ...env,
    },
    stdio: ['ignore', 'pipe', 'pipe'],
    // Its own process group, so that one signal also ends the helpers that git starts.
    detached: process.platform !== 'win32',
  });

  let failure: InputError | undefined;
  let closed = false;
  const stop = (cause: string | undefined, Failure = InputError): void => {
    if (cause === undefined || failure || closed) return;
    failure = new Failure(`${label} ${cause}`);
    killGroup(child.pid);
    child.kill('SIGKILL');
  };
  const stopOversized = (cause: string | undefined): void => stop(cause, OversizedError);
  const onAbort = (): void => stop('was cancelled');
  signal.addEventListener('abort', onAbort);
  const deadline = Number.isFinite(limits.seconds)
    ? setTimeout(stop, limits.seconds * 1000, `did not finish in ${limits.seconds}s`)
    : undefined;
  const watchdog = setInterval(() => {
    // These reject if the process, or a file that it was writing, is gone by the time it is read.
    for (const check of [checkMemory(child.pid, limits.memoryBytes), checkSize?.()]) {
      check?.then(stopOversized, () => undefined);
    }
  }, WATCH_MS);

  const stdout: Buffer[] = [];
  let printed = 0;
  let stderr = '';
  child.stdout.on('data', (chunk: Buffer) => {
    printed += chunk.length;
    if (printed > limits.outputBytes) stopOversized(`printed more than ${mebibytes(limits.outputBytes)}`);
    else stdout.push(chunk);
  });
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
    stderr += chunk;
    if (stderr.length > STDERR_BYTES) stderr = `${stderr.slice(0, STDERR_BYTES)}…`;
  });
  child.on('exit', () => killGroup(child.pid));

  try {
    await once(child, 'close');
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ENOENT' ? notInstalled(program) : error;
  } finally {
    closed = true;
    clearTimeout(deadline);
    clearInterval(watchdog);
    signal.removeEventListener('abort', onAbort);
  }
  signal.throwIfAborted();
  if (failure) throw failure;
  // It may have passed the limit and finished between two polls.
  const oversized = await checkSize?.();
  if (oversized) throw new OversizedError(`${label} ${oversized}`);
  const output = Buffer.concat(stdout).toString();
  const cause = invocation.failureIn?.(output);
  if (child.exitCode === 0 && cause === undefined) return output + (invocation.withStderr ? stderr : '');
  const detail = withoutHome(redact(cause ?? stderr), home)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(0, MESSAGE_LENGTH);
  const ending = detail || `exit ${child.exitCode ?? child.signalCode ?? ''}`;
  throw new InputError(`${label} failed: ${ending}`);
}

/** Changes when the program is replaced, and rejects if it is not installed. */
export async function programStamp(program: string): Promise<string> {
  const file = await findOnPath(program);
  return `${file} ${(await stat(file)).mtimeMs}`;
}

/** `spawn` would search the child's PATH, which has nothing on it. */
async function findOnPath(program: string): Promise<string> {
  for (const folder of (process.env.PATH ?? '').split(delimiter).filter(Boolean)) {
    const file = resolve(folder, program);
    const isExecutable = await access(file, constants.X_OK).then(
      () => true,
      () => false,
    );
    if (isExecutable) return file;
  }
  throw notInstalled(program);
}

const notInstalled = (program: string): InputError =>
  new InputError(`${program} is not installed: it was not found on PATH`);

function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // Every process of the group has already ended.
  }
}

async function checkMemory(pid: number | undefined, limit: number): Promise<string | undefined> {
  const kibibytes = /^VmRSS:\s*(\d+)/m.exec(await readFile(`/proc/${String(pid)}/status`, 'utf8'))?.[1];
  return Number(kibibytes) * 1024 > limit ? `used more than ${mebibytes(limit)} of memory` : undefined;
}
