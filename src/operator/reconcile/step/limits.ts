// What the author's functions return is made to fit the API here.
import { shortNote } from '../../../ledger/capacity.js';

/** An Event's message may be no longer, and `Ready` shares its message with one. */
const MESSAGE_LENGTH = 1000;
const REASON_LENGTH = 128;

export function fitMessage(message: unknown, length: number = MESSAGE_LENGTH): string {
  const text =
    typeof message === 'string'
      ? message
      : message instanceof Error
        ? message.message
        : (JSON.stringify(message ?? undefined) as string | undefined);
  // A cut may leave half a character, which the server would store as another.
  return Buffer.from(shortNote(text ?? '', length)).toString();
}

/** As the schema of `metav1.Condition` demands: "no certificate" becomes `NoCertificate`. */
export function fitReason(reason: unknown, fallback: string): string {
  const text = typeof reason === 'string' ? reason : '';
  const words = /^[A-Za-z]([\w,:]*\w)?$/.test(text)
    ? [text]
    : (text.match(/[A-Za-z0-9]+/g) ?? []).map(capitalized);
  return (
    words
      .join('')
      .replace(/^\d+/, '')
      .slice(0, REASON_LENGTH)
      .replace(/[,:]+$/, '') || fallback
  );
}

const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** A time that has passed already must not make a busy loop. Undefined for what is no time at all. */
export function fitDelayMs(ms: unknown): number | undefined {
  if (typeof ms !== 'number' || !Number.isFinite(ms)) return undefined;
  return ms > 0 ? Math.ceil(ms) : 1000;
}
