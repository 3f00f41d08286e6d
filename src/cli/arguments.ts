import type { Command } from 'commander';

/** kubectl takes `-n=shop`, and any flag before the command's name. Commander takes neither. */
export function normalize(argv: readonly string[], program: Command): string[] {
  const options = [program, ...program.commands].flatMap((command) => command.options);
  const takesValue = (flag = ''): boolean =>
    options.some(({ required, short, long }) => required && (flag === short || flag === long));
  const args = argv.flatMap((arg) => (/^-\w=/.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg]));
  const at = args.findIndex((arg, index) => !arg.startsWith('-') && !takesValue(args[index - 1]));
  return at < 0 ? args : [...args.splice(at, 1), ...args];
}
