import { isatty } from 'node:tty';
import picocolors from 'picocolors';
import { causeOf } from '../../messages/file-error.js';

export type Colors = ReturnType<typeof picocolors.createColors>;
export type Tone = 'green' | 'yellow' | 'red' | 'cyan' | 'dim' | 'bold';

// C0, DEL and C1, the line separators, and what reorders text from right to left.
const CONTROLS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Text from a cluster or a file, with its control characters spelt out as JSON and YAML spell them. */
export function printable(text: string): string {
  return text.replace(CONTROLS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export const printableLines = (text: string): string => text.split('\n').map(printable).join('\n');

/** A message that may have several lines, as one. */
export const oneLine = (text: string): string => printable(text.trim().replace(/\r?\n[ \t]*/g, ' '));

export interface Channel {
  write: (text: string) => void;
  colors: Colors;
  /** Only on a terminal that can redraw a line. */
  columns: () => number | undefined;
}

let written: Promise<unknown> = Promise.resolve();
let failure: Error | undefined;

function channel(stream: NodeJS.WriteStream & { fd: number }): Channel {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const live = isatty(stream.fd) && TERM !== 'dumb';
  // Unhandled, this would end a run midway. A reader that has left, as `head` does, is no failure at all.
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (stream === process.stdout && error.code !== 'EPIPE') failure ??= error;
  });
  return {
    write: (text) => {
      if (text) written = Promise.all([written, new Promise((resolve) => stream.write(text, resolve))]);
    },
    colors: picocolors.createColors(!NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : live)),
    columns: () => (live ? stream.columns || 80 : undefined),
  };
}

export const stdout: Channel = channel(process.stdout);
export const stderr: Channel = channel(process.stderr);

const TONES = { error: 'red', warning: 'yellow', notice: 'cyan' } as const;

export function report(level: keyof typeof TONES, message: string, to: Channel = stderr): void {
  const text = printableLines(message.trim()).replaceAll('\n', '\n  ');
  to.write(`${to.colors[TONES[level]](`${level}:`)} ${text}\n`);
}

/** Resolves once a pipe has taken everything, however slow its reader. */
export async function flush(): Promise<void> {
  await written;
  await new Promise(setImmediate);
  if (failure) throw new Error(`cannot write the output: ${causeOf(failure)}`);
}
