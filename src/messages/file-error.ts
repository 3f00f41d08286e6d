/** "no such file or directory", without the code, system call and path that Node puts around it. */
export function causeOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).replace(/^E[A-Z]+: ([^,]+),.*$/s, '$1');
}
