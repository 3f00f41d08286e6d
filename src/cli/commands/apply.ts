import { InvalidArgumentError, type Command } from 'commander';
import { addChartFlags } from '../chart-flags.js';
import {
  absorbManager,
  addInputFlags,
  addRunFlags,
  allowEmpty,
  deleteContents,
  examples,
  takeOver,
  type RunFlags,
} from '../flags.js';

function limit(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 0 or more.');
}

/** diff takes these too, so that changing one word previews any apply. */
export function addApplyFlags(command: Command): Command {
  addChartFlags(addInputFlags(command.argument('<name>', 'the inventory'), { required: true }))
    .option('--no-prune', 'keep the members that are not in the input')
    .option('--full', 'apply unchanged objects too')
    .option('--prune-first', 'prune before anything is applied, to free a port, name or quota')
    .option('--max-prune <count>', 'refuse a run that would delete more members than this', limit)
    .option('--wait', 'wait until every object is ready, and prune only then')
    .option('--no-hooks', 'run no hook')
    .option('--adopt', 'take existing objects that no inventory owns')
    .addOption(takeOver())
    .addOption(absorbManager())
    .addOption(allowEmpty())
    .addOption(deleteContents());
  return addRunFlags(command);
}

export function registerApply(program: Command): void {
  addApplyFlags(program.command('apply'))
    .description('Apply manifests, record them, and prune what is no longer among them')
    .addHelpText(
      'after',
      examples({
        'Apply a folder': 'inventory apply web -f manifests/ -n shop',
        'Install or upgrade a Helm chart, and wait until it is ready':
          'inventory apply web --chart ./chart --values prod.yaml -n shop --wait',
        'A chart from a repository':
          'inventory apply web --chart podinfo --repo https://example.com/charts --chart-version 6.x -n shop',
      }),
    )
    .action(async (name: string, _: unknown, command: Command) => {
      const { run, withInput } = await import('../work.js');
      const flags = command.optsWithGlobals<RunFlags>();
      await withInput(name, flags, ({ apply }) => run(name, flags, apply));
    });
}
