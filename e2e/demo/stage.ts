import { spawn } from 'node:child_process';
import { once } from 'node:events';
import colors from 'picocolors';
import { shellWord } from '../../src/messages/shell.js';
import { commandPath } from '../support/access.js';
import type { Plane } from '../support/control-plane.js';
import { root, scratch } from '../support/process.js';

export type Stage = ReturnType<typeof stageOn>;

/** What a scene works with. Commands print straight to the terminal, and an unexpected exit ends the demo. */
export function stageOn(plane: Plane) {
  const env = { ...process.env, KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: scratch() };

  /** A string is split at its spaces. */
  async function show(name: string, program: string[], line: string | string[], exitCode: number) {
    const args = typeof line === 'string' ? line.split(' ') : line;
    console.log(`\n${colors.cyan(`$ ${name} ${args.map(shellWord).join(' ')}`)}`);
    const [file, ...rest] = [...program, ...args];
    const [code] = await once(spawn(file, rest, { cwd: root, env, stdio: ['ignore', 1, 2] }), 'close');
    if (code !== exitCode) throw new Error(`${name} exited ${code}, where the demo expects ${exitCode}.`);
  }

  return {
    plane,
    say: (text: string) => console.log(`\n${colors.bold(`# ${text}`)}`),
    inventory: (line: string | string[], exitCode = 0) =>
      show('inventory', [process.execPath, commandPath], line, exitCode),
    kubectl: (line: string | string[], exitCode = 0) => show('kubectl', ['kubectl'], line, exitCode),
  };
}
