import { InputError } from '../../manifest/errors.js';
import type { ReadFlags } from '../flags.js';
import { report, stderr, stdout } from '../print/terminal.js';

export async function listUntracked(
  name: string | undefined,
  flags: ReadFlags & { allNamespaces?: boolean },
): Promise<void> {
  if (name !== undefined) throw new InputError("--untracked cannot be used with an inventory's name");
  const { formatUntracked, read } = await import('../work.js');
  const listing = await read(flags, async (cluster, { namespace, ...options }) => {
    const found = await cluster.untracked(flags.allNamespaces ? options : { ...options, namespace });
    const where = flags.allNamespaces ? 'the cluster' : `namespace ${namespace}`;
    if (found.untracked.length === 0) stderr.write(`No untracked objects in ${where}.\n`);
    return found;
  });
  for (const gap of listing.unread ?? []) report('warning', `the list may be incomplete: ${gap}`);
  stdout.write(formatUntracked(listing, flags.output));
}
