/** Replaces each value by `***`, also where a message quotes it with escapes. */
export function masker(values: readonly string[]): (message: string) => string {
  const spellings = values
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1)])
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  return (message) => spellings.reduce((text, value) => text.replaceAll(value, '***'), message);
}
