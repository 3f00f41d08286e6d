/** False only if the labels surely fail the selector. Terms such as `a in (b, c)` are left to the server. */
export function mayMatch(selector: string = '', labels: Record<string, string> = {}): boolean {
  return selector
    .replace(/\([^)]*\)/g, '()')
    .split(',')
    .every((term) => {
      const [, negated, key, operator, value] =
        /^\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*))?\s*$/.exec(term) ?? [];
      if (key === undefined) return true;
      const held = Object.hasOwn(labels, key) ? labels[key] : undefined;
      if (operator === undefined) return (held === undefined) === (negated === '!');
      return (held === value) === (operator !== '!=');
    });
}
