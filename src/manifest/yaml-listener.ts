import { aliasExpander } from './aliases.js';
import { InputError } from './errors.js';
import { checkObjectCount, type ValueCounter } from './limits.js';
import { isJsonObject, type JsonObject } from './object.js';
import { setOrigin, type Locate } from './origin.js';
import { FLOAT_TAG, floatKey, MERGE_TAG } from './scalars.js';

/** What js-yaml shows a listener. Its typings leave out half of it. */
export interface ParserState {
  input: string;
  position: number;
  line: number;
  depth: number;
  kind: string | null;
  tag: string | null;
  anchor: string | null;
  result: unknown;
}

/** A node that is being read. */
interface Frame {
  /** Where its first key is; until then, where it opened. */
  line: number;
  keys: number;
  items: number;
  lastKey?: unknown;
  kindLine?: number;
  secondKindLine?: number;
  awaitsMerge?: boolean;
  /** What `<<` brought in and no later key has replaced. */
  merged?: Map<string, unknown>;
}

/** Follows js-yaml node by node, to note where objects start and to read keys, merges and aliases as kubectl does. */
export function yamlListener(
  locate: Locate,
  counter: ValueCounter,
  onDocument: (value: unknown, line: number) => void,
): (event: string, state: ParserState) => void {
  const frames: Frame[] = [];
  const complete = new WeakSet<object>();
  let line = 0;
  let lastClosed: unknown;
  const refuse = (cause: string, at = line): never => {
    throw new InputError(`${locate(at)}: ${cause}`);
  };
  const expand = aliasExpander(refuse, () => void counter.add());

  function countValue({ kind }: ParserState, parent: Frame | undefined): void {
    // A list that starts a line is first tried as a key, which adds a level.
    const isItem = kind === 'mapping' && (frames.at(-2)?.lastKey ?? frames.at(-3)?.lastKey) === 'items';
    if (parent && isItem) checkObjectCount(++parent.items, locate(line));
    const endsObject = !parent || isItem;
    if (endsObject) counter.nextObject();
    const cause = counter.add(endsObject ? 0 : 1);
    if (cause) refuse(cause);
  }

  function closeAlias(state: ParserState): void {
    const { result } = state;
    if (result instanceof Object && !complete.has(result)) refuse('an alias is inside its own anchor');
    state.result = expand(result, state.depth);
  }

  function closeKey(state: ParserState, parent: Frame): void {
    const { result, tag } = state;
    if (typeof result === 'object') refuse(BAD_KEY);
    if (tag === FLOAT_TAG) state.result = floatKey(Number(result));
    if (parent.keys++ === 0) parent.line = line;
    if (result === 'kind') parent[parent.kindLine ? 'secondKindLine' : 'kindLine'] = line;
    parent.lastKey = result;
    parent.awaitsMerge = tag === MERGE_TAG;
    parent.merged?.delete(String(state.result));
  }

  function closeMapping(mapping: JsonObject, frame: Frame): void {
    if (Object.hasOwn(mapping, '[object Object]')) refuse(BAD_KEY);
    // YAML lets a key written before `<<` win. kubectl does not.
    frame.merged?.forEach((value, key) => Object.defineProperty(mapping, key, { value }));
    if (mapping.metadata === undefined) return;
    // kubectl would keep the second object only, and the first would be pruned.
    if (frame.secondKindLine) refuse('"kind" appears twice; is a "---" missing?', frame.secondKindLine);
    if (frame.keys > 0) setOrigin(mapping, locate(frame.line));
  }

  return (event, state) => {
    line = state.line + 1;
    if (event === 'open') {
      frames.push({ line, keys: 0, items: 0 });
      lastClosed = undefined;
      return;
    }
    const frame = frames.pop() as Frame;
    const parent = frames.at(-1);
    // A node that was first tried as a key closes twice.
    if (state.result !== lastClosed || frame.keys > 0) {
      if (state.kind === null && state.result !== null) closeAlias(state);
      else if (state.kind === 'mapping' && isJsonObject(state.result)) closeMapping(state.result, frame);
      if (!isKey(state)) countValue(state, parent);
    }
    const { result } = state;
    if (state.anchor !== null && result instanceof Object) complete.add(result);
    lastClosed = result;

    if (!parent) onDocument(result, frame.line);
    else if (parent.awaitsMerge) noteMerge(parent, result);
    else if (isKey(state)) closeKey(state, parent);
    else if (typeof result === 'number' && !Number.isFinite(result)) refuse('JSON has no .inf or .nan');
  };
}

const BAD_KEY = 'a key is null, a list or a mapping; is this a template that was not rendered?';

function isKey({ input, position }: ParserState): boolean {
  while (input[position] === ' ' || input[position] === '\t') position++;
  return input[position] === ':';
}

function noteMerge(frame: Frame, sources: unknown): void {
  const entries = [sources]
    .flat()
    .filter(isJsonObject)
    .reverse()
    .flatMap(Object.entries<unknown>);
  for (const [key, value] of entries) (frame.merged ??= new Map()).set(key, value);
  frame.awaitsMerge = false;
}
