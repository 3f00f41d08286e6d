import type { Command } from 'commander';
import { addReadFlags, examples, type ReadFlags } from '../flags.js';

export function registerWait(program: Command): void {
  addReadFlags(program.command('wait'))
    .description('Wait until every member is ready')
    .argument('<name>', 'the inventory')
    .addHelpText(
      'after',
      examples({ 'Wait, with no manifests at hand': 'inventory wait web -n shop --timeout 10m' }),
    )
    .action(async (name: string, _: unknown, command: Command) => {
      const { formatReadiness, inspect } = await import('../work.js');
      const flags = command.optsWithGlobals<ReadFlags>();
      await inspect(name, flags, (inventory, options) => inventory.wait(options), formatReadiness);
    });
}
