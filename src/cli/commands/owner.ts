import type { Command } from 'commander';
import { addReadFlags, examples, type ReadFlags } from '../flags.js';
import { stdout } from '../print/terminal.js';

export function registerOwner(program: Command): void {
  addReadFlags(program.command('owner'))
    .description('Say which inventory holds an object, or the object that owns it')
    .argument('<object>', 'as KIND/NAME or KIND/NAMESPACE/NAME')
    .addHelpText(
      'after',
      examples({
        'Who would prune this?': 'inventory owner deploy/api -n shop',
        'Whose pod is this?': 'inventory owner pod/db-0 -n shop',
      }),
    )
    .action(async (object: string, _: unknown, command: Command) => {
      const { formatHolder, read } = await import('../work.js');
      const flags = command.optsWithGlobals<ReadFlags>();
      const found = await read(flags, (cluster, options) => cluster.owner(object, options));
      stdout.write(formatHolder(object, found, flags.output));
    });
}
