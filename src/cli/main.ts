#!/usr/bin/env node
import { CommanderError } from 'commander';
import { InputError, messageOf } from '../manifest/errors.js';
import { normalize } from './arguments.js';
import { flush, report } from './print/terminal.js';
import { createProgram } from './program.js';

async function main(): Promise<void> {
  const program = createProgram();
  const args = normalize(process.argv.slice(2), program);
  const fail = (error: unknown): void => {
    report('error', messageOf(error));
    // For diff, 1 means "different".
    process.exitCode = error instanceof InputError || args[0] === 'diff' ? 2 : 1;
  };
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else fail(error);
  }
  await flush().catch(fail);
  // A credential plugin that hangs would keep the process alive.
  process.exit();
}

void main();
