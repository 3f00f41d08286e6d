import { root, run, succeed } from './process.js';

export const buildCommand = () =>
  succeed(run(process.execPath, ['scripts/build.js', '--command-only'], { cwd: root }));
