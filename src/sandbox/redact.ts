// kustomize and helm quote the input that they fail on, and it may be a Secret's. These edits remove such quotations.
const EDITS: [RegExp, string][] = [
  // Warnings and advice, which are not the cause.
  [/^(# Warning|level=|Use --debug).*$/gm, ''],
  // kustomize's names for "no group" and "no namespace", which the next rule would take for a quotation.
  [/\.\[no(Grp|Ns)\]/g, ''],
  // A dumped value. It may hold brackets itself, so cut from the first opening to the last closing,
  // or to the `…` that ends a message which was too long.
  [/(`|map\[|\{(?!\})|(?<![\w\]])\[(?!\]))([^]*[`\]}"…]|[^]*)/, '…'],
  // After these words the value follows with no quotes.
  [/(literal source|invalid utf8 bytes|unknown anchor|invalid map key)[^]*/, '$1 …'],
  // Any quoted text, but the names of fields, templates and patched objects, which say where to look.
  [/((?:field|executing|template|file|merge patch) "[-\w./]*")|"(?:[^"\\]|\\.)*"?/g, '$1'],
];

/** A renderer's stderr without the pieces of input in it. */
export function withoutQuotations(stderr: string): string {
  return EDITS.reduce((text, [pattern, rest]) => text.replace(pattern, rest), stderr);
}

/** For a message that may quote values as they are. The error keeps its class. */
export function hideValuesIn(error: unknown, values: readonly string[]): unknown {
  if (error instanceof Error) error.message = hideValues(error.message, values);
  return error;
}

/** Replaces the longest values first, since one may contain another. */
export function hideValues(text: string, values: readonly string[]): string {
  return values
    .toSorted((a, b) => b.length - a.length)
    .reduce((rest, value) => rest.replaceAll(value, '***'), text);
}
