import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { root, run, succeed } from './process.js';

export async function buildCommand() {
  if (!existsSync(join(root, 'src/cli/main.ts'))) return;
  await succeed(run(process.execPath, ['scripts/build.js', '--command-only'], { cwd: root }));
}
