import type { Command } from 'commander';
import { InputError } from '../../manifest/errors.js';
import { addRunFlags, examples, type RunFlags } from '../flags.js';

export function registerRelease(program: Command): void {
  addRunFlags(program.command('release').option('--all', 'release every member, and remove the ledger'))
    .description('Stop tracking members, and leave them running')
    .argument('<name>', 'the inventory')
    .argument('[members...]', 'each as KIND/NAME or KIND/NAMESPACE/NAME')
    .addHelpText(
      'after',
      examples({
        'Keep a volume claim out of any later prune or delete': 'inventory release web pvc/data -n shop',
        'Forget the whole inventory': 'inventory release web --all -n shop',
      }),
    )
    .action(async (name: string, members: string[], _: unknown, command: Command) => {
      const { all = false, ...flags } = command.optsWithGlobals<RunFlags & { all?: boolean }>();
      if (all === members.length > 0) throw new InputError('give either KIND/NAME or --all');
      const { run } = await import('../work.js');
      await run(name, flags, (inventory, options) => inventory.release(all ? 'all' : members, options));
    });
}
