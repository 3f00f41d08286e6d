import type { Command } from 'commander';

export function registerOperator(program: Command): void {
  program
    .command('operator')
    .description('Run the Bundle operator')
    .action(() => {
      throw new Error('this build has no operator');
    });
}
