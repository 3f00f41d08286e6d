import type { Command } from 'commander';
import { addRunFlags, deleteContents, examples, type RunFlags } from '../flags.js';

export function registerDelete(program: Command): void {
  addRunFlags(program.command('delete').option('--no-hooks', 'run no hook').addOption(deleteContents()))
    .description('Delete every member, wait until each is gone, then remove the ledger')
    .argument('<name>', 'the inventory')
    .addHelpText(
      'after',
      examples({
        'See what would go': 'inventory delete web -n shop --dry-run',
        'Delete it': 'inventory delete web -n shop',
      }),
    )
    .action(async (name: string, _: unknown, command: Command) => {
      const { run } = await import('../work.js');
      await run(name, command.optsWithGlobals<RunFlags>(), (inventory, options) => inventory.delete(options));
    });
}
