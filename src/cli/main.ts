#!/usr/bin/env node
import { basename } from 'node:path';
import { CommanderError } from 'commander';
import { InputError, messageOf, RefusalError } from '../manifest/errors.js';
import { withRemedy } from '../messages/remedy.js';
import { normalizeArguments } from './arguments.js';
import { flush, report } from './print/terminal.js';
import { createProgram } from './program.js';
import { asFlag } from './wording.js';

async function main(): Promise<void> {
  const program = createProgram();
  const [, script = '', ...typed] = process.argv;
  // The package has another entry for this name. A link that someone made by hand may still lead here.
  if (basename(script) === 'kubectl_complete-inventory') typed.unshift('__complete');
  const args = normalizeArguments(typed, program);
  const fail = (error: unknown): void => {
    report(
      'error',
      error instanceof RefusalError
        ? error.refusals.map((problem) => withRemedy(problem, asFlag)).join('\n')
        : messageOf(error),
    );
    // For diff, 1 means "different".
    process.exitCode = error instanceof InputError || args[0] === 'diff' ? 2 : 1;
  };
  try {
    // As helm's flag it would print our version, apply nothing, and exit 0.
    if (
      typed[0] !== '__complete' &&
      args.includes('--version') &&
      args.some((arg) => /^--chart(=|$)/.test(arg))
    )
      throw new InputError("a chart's version is given with --chart-version, not --version");
    if (typed[0] !== '__complete') await program.parseAsync(args, { from: 'user' });
    else await (await import('./completion/complete.js')).complete(typed.slice(1), program);
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else fail(error);
  }
  await flush().catch(fail);
  // A credential plugin that hangs would keep the process alive.
  process.exit();
}

void main();
