const BY_BOM: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** A file's text: UTF-8, or the UTF-16 with a byte order mark that Windows PowerShell writes. */
export function decodeText(bytes: Buffer, { fatal = true }: { fatal?: boolean } = {}): string {
  return new TextDecoder(BY_BOM[bytes.toString('hex', 0, 2)] ?? 'utf-8', { fatal }).decode(bytes);
}
