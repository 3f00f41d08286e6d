#!/usr/bin/env node
// kubectl completes a plugin's arguments by passing the words typed so far to `kubectl_complete-inventory`.
// This entry runs no command, whatever name a package manager's shim starts it under.
import { flush } from '../print/terminal.js';
import { createProgram } from '../program.js';
import { complete } from './complete.js';

async function main(): Promise<void> {
  await complete(process.argv.slice(2), createProgram());
  await flush().catch(() => undefined);
  // A credential plugin that hangs would keep the process alive.
  process.exit();
}

void main();
