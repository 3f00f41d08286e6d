import type { Command } from 'commander';

/** kubectl takes `-n=shop`, a level after `-v`, and any flag before the command's name. Commander takes none. */
export function normalizeArguments(argv: readonly string[], program: Command): string[] {
  const options = [program, ...program.commands].flatMap((command) => command.options);
  const takesValue = (flag = ''): boolean =>
    options.some(({ required, short, long }) => required && (flag === short || flag === long));
  const args: string[] = [];
  for (let at = 0; at < argv.length; at++) {
    const arg = argv[at] ?? '';
    const verbosity = /^--?v=?(\d*)$/.exec(arg);
    if (takesValue(args.at(-1))) args.push(arg);
    else if (verbosity) {
      const level = verbosity[1] || (/^\d+$/.test(argv[at + 1] ?? '') ? argv[++at] : '1');
      if (Number(level) > 0) args.push('-v');
    } else args.push(...(/^-\w=/.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg]));
  }
  const at = args.findIndex((arg, index) => !arg.startsWith('-') && !takesValue(args[index - 1]));
  return at < 0 ? args : [...args.splice(at, 1), ...args];
}
