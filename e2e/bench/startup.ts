import { execFileSync } from 'node:child_process';
import { commandPath } from '../support/access.js';
import { table } from './format.js';
import { median, seconds } from './measure.js';

const runs = 21;

export async function benchStartup(): Promise<string> {
  const time = (...args: string[]) => seconds(() => execFileSync(process.execPath, args));
  const [bare, help]: number[][] = [[], []];
  for (let run = 0; run < runs; run++) {
    bare.push(await time('-e', '0'));
    help.push(await time(commandPath, '--help'));
  }
  const ratio = median(help) / median(bare);
  const cells = [bare, help].map((times) => `${Math.round(median(times) * 1000)} ms`);
  return [
    table(['`node -e 0`', '`inventory --help`', 'ratio'], [[...cells, `${ratio.toFixed(2)}×`]]),
    `Medians of ${runs} runs.`,
  ].join('\n\n');
}
