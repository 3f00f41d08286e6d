import type { ChildProcess, ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdtempSync, writeFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { spawnTethered, tetheredFolder } from '../../src/testing/tether.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export interface RunOptions {
  stdin?: string;
  /** Added to this process's environment. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Finished {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** stdout, parsed. */
  readonly json: ReturnType<typeof JSON.parse>;
}

export interface Running extends Promise<Finished> {
  child: ChildProcess;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  kill(signal?: NodeJS.Signals): Promise<Finished>;
}

/** Runs a program that cannot outlive this process. Resolves whatever its exit code. */
export function run(program: string, args: string[], { stdin, env, cwd }: RunOptions = {}): Running {
  const child = spawnTethered(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'pipe'],
  }) as ChildProcessWithoutNullStreams;
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(stdin);

  const finished = new Promise<Finished>((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => {
      const json = () => {
        if (!output.stdout) throw new Error(`Exit ${code} with no JSON on stdout:\n${output.stderr}`);
        return JSON.parse(output.stdout);
      };
      resolve(Object.defineProperty({ code, signal, ...output }, 'json', { get: json }) as Finished);
    });
  });
  const kill = (signal: NodeJS.Signals = 'SIGKILL') => (child.kill(signal), finished);
  return Object.assign(finished, { child, output, kill });
}

/** Throws, with the program's output, unless it exits 0. */
export async function succeed(running: Promise<Finished>): Promise<Finished> {
  const result = await running;
  if (result.code === 0) return result;
  throw new Error(`Exit ${result.code ?? result.signal}:\n${result.stderr}${result.stdout.slice(-4000)}`);
}

let scratchRoot: string | undefined;

/** A new folder holding these files, removed when this process ends. */
export function scratch(files: Record<string, string> = {}): string {
  scratchRoot ??= tetheredFolder().path;
  const folder = mkdtempSync(join(scratchRoot, 'd'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

export const scratchFile = (name: string, text: string) => join(scratch({ [name]: text }), name);
