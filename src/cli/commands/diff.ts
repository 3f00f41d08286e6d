import type { Command } from 'commander';
import { addApplyFlags } from './apply.js';
import { examples, type RunFlags } from '../flags.js';

export function registerDiff(program: Command): void {
  addApplyFlags(program.command('diff'))
    .option('--read-only', 'send only reads, and so do without defaults and admission')
    .summary('Show what apply would create, change and prune')
    .description(
      'Show what apply would create, change and prune, as a unified diff of YAML. Writes nothing.\n' +
        'Exits with 0 if nothing differs, 1 if something does, and 2 on an error.',
    )
    .addHelpText(
      'after',
      examples({
        'Preview an upgrade': 'inventory diff web -f manifests/ -n shop',
        "With a pull request's read-only account": 'inventory diff web -f manifests/ -n shop --read-only',
      }),
    )
    .action(async (name: string, _: unknown, command: Command) => {
      const { differences, formatDiff, inspect, withInput } = await import('../work.js');
      const flags = command.optsWithGlobals<RunFlags>();
      const result = await withInput(name, flags, ({ diff }) => inspect(name, flags, diff, formatDiff));
      if (differences(result).length > 0) process.exitCode = 1;
    });
}
