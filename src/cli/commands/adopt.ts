import type { Command } from 'commander';
import { InputError } from '../../manifest/errors.js';
import type { AdoptSource } from '../../migrate/source.js';
import { addChartFlags } from '../chart-flags.js';
import { absorbManager, addInputFlags, addRunFlags, examples, takeOver, type RunFlags } from '../flags.js';

interface AdoptFlags extends RunFlags {
  selector?: string;
  from?: string;
  untracked?: boolean;
}

export function registerAdopt(program: Command): void {
  const adopt = addChartFlags(addInputFlags(program.command('adopt'), { required: false }))
    .option('-l, --selector <selector>', 'the objects with these labels')
    .option('--from <tool:name>', "the objects in another tool's record, such as helm:web or inventory:old")
    .option('--untracked', 'the objects in the namespace that nothing manages')
    .option('--retire', "with --from: then remove the old tool's record")
    .addOption(takeOver())
    .addOption(absorbManager());
  addRunFlags(adopt)
    .description('Take over live objects, and restart or recreate none')
    .argument('<name>', 'the inventory')
    .argument('[objects...]', 'each as KIND/NAME or KIND/NAMESPACE/NAME')
    .addHelpText(
      'after',
      examples({
        'Whatever nothing manages, looking first': 'inventory adopt web --untracked -n shop --dry-run',
        'By name': 'inventory adopt web deploy/api svc/api -n shop',
        'By label': 'inventory adopt web -l app=web -n shop',
        'From Helm, which then forgets the release': 'inventory adopt web --from helm:web --retire -n shop',
        'Rename an inventory': 'inventory adopt store --from inventory:web --retire -n shop',
      }),
    )
    .action(async (name: string, names: string[], _: unknown, command: Command) => {
      const { objectsToAdopt, run } = await import('../work.js');
      const flags = command.optsWithGlobals<AdoptFlags>();
      const { filename, selector, from } = flags;
      const given: (AdoptSource | undefined)[] = [
        names.length > 0 ? { names } : undefined,
        selector === undefined ? undefined : { selector },
        from === undefined ? undefined : { from },
        flags.untracked ? { untracked: true } : undefined,
        filename && (await objectsToAdopt(name, flags)),
      ];
      const [source, another] = given.filter((each) => each !== undefined);
      if (!source || another)
        throw new InputError('give exactly one of KIND/NAME, -f, --chart, -l, --from and --untracked');
      if (flags.retire && from === undefined) throw new InputError('--retire needs --from');
      await run(name, flags, (inventory, options) => inventory.adopt(source, options));
    });
}
