import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startKubelet } from '../support/kubelet.js';
import { namespaceObject } from '../support/objects.js';
import { root, scratchFile } from '../support/process.js';
import type { Stage } from './stage.js';

const EXAMPLE = 'examples/rollout/blog.yaml';

function version2(migration: string) {
  const text = readFileSync(join(root, EXAMPLE), 'utf8');
  return scratchFile(
    'blog.yaml',
    text.replace('migrate:1', `migrate:${migration}`).replace('blog:1', 'blog:2'),
  );
}

export async function rolloutScene({ plane, say, inventory }: Stage) {
  const kubelet = await startKubelet(plane, { namespace: 'blog' });
  try {
    say(
      'Roll out a blog: its database, then a migration, then the application. A stand-in kubelet plays the pods.',
    );
    await inventory(`apply blog -n blog --create-namespace --wait -f ${EXAMPLE}`);

    say('The migration of version 2 fails. The application is not touched, and version 1 goes on serving.');
    await inventory(['apply', 'blog', '-n', 'blog', '--wait', '-f', version2('fail')], 1);
    await inventory('list blog -n blog');

    say('With the migration mended, the rollout goes through.');
    await inventory(['apply', 'blog', '-n', 'blog', '--wait', '-f', version2('2')]);

    say('The order is in the ledger, so a delete runs it backwards.');
    await inventory('delete blog -n blog');
  } finally {
    await kubelet.stop();
  }
  await plane.admin.delete(namespaceObject('blog'));
}
