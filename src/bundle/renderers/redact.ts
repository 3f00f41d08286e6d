// kustomize and helm quote what they choke on, and it may be a Secret. They quote it in a few ways only.
const QUOTATIONS: [RegExp, string][] = [
  [/`[^]*(`|$)/, '`…`'],
  [/(map\[|\{|(?<![\w\]])\[)[^]*/, '…'],
  [/(literal source|invalid utf8 bytes|unknown anchor|invalid map key)[^]*/, '$1 …'],
  // Template names and field names stay: they say where to look.
  [/((?:field|executing|template|file) "[-\w./]*")|"(?:[^"\\]|\\.)*"?/g, '$1'],
];

/** A renderer's stderr without the pieces of input in it. */
export function withoutQuotations(stderr: string): string {
  const errors = stderr.replace(/^(# Warning|level=(WARN|INFO)|Use --debug).*$/gm, '');
  return QUOTATIONS.reduce((text, [pattern, rest]) => text.replace(pattern, rest), errors);
}
