import type { ChildProcess } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { spawnTethered } from './tether.js';

/** etcd refuses a variable that a flag also sets. The others would lead a server away from this control plane. */
const NOT_INHERITED = /^(ETCD_|KUBECONFIG$|KUBERNETES_)|_proxy$/i;

/** One program of a control plane. It does not keep this process alive, and ends with it. */
export class ServerProcess {
  readonly name: string;
  ended: boolean = false;
  private readonly child: ChildProcess;
  private readonly exited: Promise<void>;
  private readonly log: string;

  constructor(program: string, folder: string, flags: Record<string, string | number | boolean>) {
    this.name = basename(program);
    this.log = join(folder, `${this.name}.log`);
    const log = openSync(this.log, 'w');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`);
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name)));
    this.child = spawnTethered(program, args, { env, stdio: ['ignore', log, log] });
    closeSync(log);
    this.child.unref();
    this.exited = new Promise((done) => this.child.on('exit', done).on('error', done)).then(() => {
      this.ended = true;
    });
  }

  lastOutput(): string {
    return readFileSync(this.log, 'utf8').slice(-3000);
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    const { pid } = this.child;
    if (this.ended || pid === undefined) return;
    this.child.ref();
    // The whole group, since the program may be a script that starts the real one.
    process.kill(-pid, signal);
    await this.exited;
  }
}
