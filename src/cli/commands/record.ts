import type { Command } from 'commander';
import { addInputFlags, addRunFlags, allowEmpty, deleteContents, examples, type RunFlags } from '../flags.js';

export function registerRecord(program: Command): void {
  const record = addInputFlags(program.command('record'), { required: true })
    .option('--prune', 'delete the members that are not in the input')
    .addOption(allowEmpty())
    .addOption(deleteContents());
  addRunFlags(record)
    .description('Record objects that something else applied, and write nothing to them')
    .argument('<name>', 'the inventory')
    .addHelpText(
      'after',
      examples({
        'Let kubectl apply, and prune what it no longer does':
          'kubectl apply -n shop -f manifests/ -o json | inventory record web -n shop -f - --prune',
      }),
    )
    .action(async (name: string, _: unknown, command: Command) => {
      const { readObjects, run } = await import('../work.js');
      const flags = command.optsWithGlobals<RunFlags>();
      const objects = await readObjects(flags);
      await run(name, flags, (inventory, options) => inventory.record(objects, options));
    });
}
