import type { Command } from 'commander';
import { addReadFlags, examples, type ReadFlags } from '../flags.js';
import { report, stdout } from '../print/terminal.js';

interface ExportFlags extends ReadFlags {
  output: 'yaml' | 'json';
  showSecrets?: boolean;
}

export function registerExport(program: Command): void {
  const command = addReadFlags(
    program.command('export').option('--show-secrets', "include each Secret's values"),
  );
  command.options
    .find(({ long }) => long === '--output')
    ?.choices(['yaml', 'json'])
    .default('yaml');
  command
    .setOptionValueWithSource('output', 'yaml', 'default')
    .description('Print the members as clean manifests, which change nothing when they are applied')
    .argument('<name>', 'the inventory')
    .addHelpText('after', examples({ 'Recover lost manifests': 'inventory export web -n shop > web.yaml' }))
    .action(async (name: string) => {
      const flags = command.optsWithGlobals<ExportFlags>();
      const { formatManifests, read } = await import('../work.js');
      // A failure must print nothing that a pipe into `apply` could take for manifests.
      const manifests = await read({ ...flags, output: 'table' }, (cluster, { namespace, ...options }) =>
        cluster.inventory({ namespace, name }).export({
          ...options,
          showSecrets: flags.showSecrets,
          onEvent: (event) => {
            if (event.type === 'warning') report('warning', event.message);
          },
        }),
      );
      stdout.write(formatManifests(manifests, flags.output));
    });
}
