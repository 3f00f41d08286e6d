import type { Command } from 'commander';
import { registerAdopt } from './adopt.js';
import { registerApply } from './apply.js';
import { registerDelete } from './delete.js';
import { registerDiff } from './diff.js';
import { registerExport } from './export.js';
import { registerList } from './list.js';
import { registerOperator } from './operator.js';
import { registerOwner } from './owner.js';
import { registerRecord } from './record.js';
import { registerRelease } from './release.js';
import { registerWait } from './wait.js';

/** In the order of the help. */
export const COMMANDS: readonly ((program: Command) => void)[] = [
  registerApply,
  registerDiff,
  registerWait,
  registerDelete,
  registerList,
  registerRecord,
  registerAdopt,
  registerExport,
  registerRelease,
  registerOwner,
  registerOperator,
];
