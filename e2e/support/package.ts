import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { root, run, scratch, succeed } from './process.js';

/** Packing rebuilds dist/, from which other tests are running. */
export function copyOfProject() {
  const cwd = scratch();
  const filter = (path: string) => !['.git', '.tools', 'dist', 'node_modules'].includes(basename(path));
  cpSync(root, cwd, { recursive: true, filter });
  return cwd;
}

/** The path of the archive that `npm pack` makes. */
export async function tarball() {
  const [cwd, destination] = [copyOfProject(), scratch()];
  symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
  await succeed(run('npm', ['pack', '--pack-destination', destination], { cwd }));
  return join(destination, readdirSync(destination)[0]);
}
