/** "a, b and 3 more": the first `limit` items, for a message that must stay short. */
export function listSome(items: readonly string[], limit: number, separator: string = ', '): string {
  const shown = items.slice(0, limit).join(separator);
  if (items.length <= limit) return shown;
  return `${shown}${separator === ', ' ? ' ' : separator}and ${items.length - limit} more`;
}
