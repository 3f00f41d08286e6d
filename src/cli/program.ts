import { Command } from 'commander';
import { COMMANDS } from './commands/all.js';
import { registerCompletion } from './commands/completion.js';
import { addClusterFlags, examples } from './flags.js';
import { printableLines, stderr, stdout } from './print/terminal.js';

declare const PACKAGE_VERSION: string;

const EXIT_CODES = `
Exit codes:
  0  done, perhaps with warnings
  1  not finished; the next run tries again
  2  usage or input refused; nothing was written`;

/** Only flags and help are loaded here. Each command imports its work when it runs, which keeps start-up short. */
export function createProgram(): Command {
  const program = new Command('inventory')
    .description('Apply, prune and delete Kubernetes objects from a ledger of their UIDs.')
    .version(PACKAGE_VERSION, '--version', 'print the version')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: stdout.write,
      writeErr: stderr.write,
      outputError: (text, write) => write(printableLines(text)),
    })
    .exitOverride()
    .addHelpText(
      'after',
      examples({
        'Apply a folder, and prune what is no longer in it': 'inventory apply web -f manifests/ -n shop',
        'See each member and its state': 'inventory list web -n shop',
        'Delete it all, with no manifests at hand': 'inventory delete web -n shop',
      }),
    )
    .addHelpText('after', EXIT_CODES);
  addClusterFlags(program);
  for (const register of [...COMMANDS, registerCompletion]) register(program);
  return program;
}
