import { Argument, type Command } from 'commander';
import { examples } from '../flags.js';
import { stdout } from '../print/terminal.js';

const SHELLS = ['bash', 'zsh', 'fish'] as const;

export function registerCompletion(program: Command): void {
  program
    .command('completion')
    .description("Print a shell's script that completes commands, flags and inventory names")
    .addArgument(new Argument('<shell>', 'bash, zsh or fish').choices(SHELLS))
    .addHelpText(
      'after',
      examples({
        'In ~/.bashrc': 'source <(inventory completion bash)',
        'In ~/.zshrc, after compinit': 'source <(inventory completion zsh)',
        'In ~/.config/fish/config.fish': 'inventory completion fish | source',
      }),
    )
    .action(async (shell: (typeof SHELLS)[number]) => {
      stdout.write((await import('./completion-scripts.js')).COMPLETION_SCRIPTS[shell]);
    });
}
