import { messageOf } from '../manifest/errors.js';

/** "no such file or directory", without the code, system call and path that Node puts around it. */
export function causeOf(error: unknown): string {
  return messageOf(error).replace(/^E[A-Z]+: ([^,]+),.*$/s, '$1');
}
