/** Replaces each value by `***`, also where a message quotes it with escapes. */
export function masker(values: readonly string[]): (message: string) => string {
  const spellings = values
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1)])
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  return (message) => spellings.reduce((text, value) => text.replaceAll(value, '***'), message);
}

/** A shorter value is a word or number that any message may contain. */
const SHORTEST_SECRET = 4;

/** Each string and number inside `value`, and its lines: as it is, escaped as in a quotation, and in base64. */
export function quotableForms(value: unknown): string[] {
  const forms = new Set<string>();
  const pending = [value];
  while (pending.length > 0) {
    const next = pending.pop();
    if (typeof next === 'object' && next !== null) {
      for (const item of Object.values(next)) pending.push(item);
    } else if (typeof next === 'string' || typeof next === 'number') {
      const whole = String(next);
      if (whole.length < SHORTEST_SECRET) continue;
      forms.add(Buffer.from(whole).toString('base64'));
      for (const text of [whole, ...whole.split('\n').map((line) => line.trim())]) {
        if (text.length >= SHORTEST_SECRET) forms.add(text).add(JSON.stringify(text).slice(1, -1));
      }
    }
  }
  return [...forms];
}
