// kustomize and helm quote what they choke on, and it may be a Secret. They quote it in a few ways only.
const EDITS: [RegExp, string][] = [
  [/^(# Warning|level=|Use --debug).*$/gm, ''],
  [/\.\[no(Grp|Ns)\]/g, ''],
  // From the first opening to the last closing, since a value may hold any of these. `…` ends a cut message.
  [/(`|map\[|\{(?!\})|(?<![\w\]])\[(?!\]))([^]*[`\]}"…]|[^]*)/, '…'],
  [/(literal source|invalid utf8 bytes|unknown anchor|invalid map key)[^]*/, '$1 …'],
  // The names of fields, templates and patched objects stay: they say where to look.
  [/((?:field|executing|template|file|merge patch) "[-\w./]*")|"(?:[^"\\]|\\.)*"?/g, '$1'],
];

/** A renderer's stderr without the pieces of input in it. */
export function withoutQuotations(stderr: string): string {
  return EDITS.reduce((text, [pattern, rest]) => text.replace(pattern, rest), stderr);
}
