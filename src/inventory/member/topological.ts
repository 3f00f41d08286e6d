export interface Sorted {
  /** Each key comes after those that it depends on, except within a cycle. */
  keys: string[];
  /** The first cycle found, which ends in the key that it starts with. */
  cycle?: string[];
}

/** A depth-first search with a stack of its own, since a chain may be longer than the call stack is deep. */
export function sortTopologically(graph: ReadonlyMap<string, readonly string[]>): Sorted {
  const sorted: Sorted = { keys: [] };
  const state = new Map<string, 'open' | 'closed'>();
  for (const root of graph.keys()) {
    if (state.has(root)) continue;
    const path = [{ key: root, next: 0 }];
    state.set(root, 'open');
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const key = graph.get(top.key)?.[top.next++];
      if (key === undefined) {
        state.set(top.key, 'closed');
        sorted.keys.push(top.key);
        path.pop();
      } else if (state.get(key) === 'open') {
        sorted.cycle ??= [...path.slice(path.findIndex((one) => one.key === key)).map((one) => one.key), key];
      } else if (graph.has(key) && !state.has(key)) {
        state.set(key, 'open');
        path.push({ key, next: 0 });
      }
    }
  }
  return sorted;
}
