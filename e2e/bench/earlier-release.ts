import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { root, run, scratch, succeed } from '../support/process.js';

export const EARLIER_RELEASE = 'b9c1720';

/** A folder with that release's sources, and this checkout's packages. Undefined in a shallow clone. */
export async function earlierSources(): Promise<string | undefined> {
  const folder = scratch();
  const archive = join(folder, 'sources.tar');
  const archiving = run('git', ['archive', '-o', archive, EARLIER_RELEASE, 'src', 'package.json'], {
    cwd: root,
  });
  if ((await archiving).code !== 0) return undefined;
  await succeed(run('tar', ['-xf', archive], { cwd: folder }));
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  return folder;
}
