import type { Command, Option } from 'commander';
import { normalizeArguments } from '../arguments.js';
import type { ClusterFlags } from '../flags.js';
import { printable, stdout } from '../print/terminal.js';

type Suggestion = readonly [value: string, description?: string];

// The last line, in the protocol of kubectl's own completion.
const OFFER_FILES = ':0';
const NO_FILES = ':4';

/** Prints what the last of these words may become. */
export async function complete(words: readonly string[], program: Command): Promise<void> {
  const [, flag, typed = ''] = /^(?:(--?[\w-]+)=)?(.*)$/s.exec(words.at(-1) ?? '') ?? [];
  const before = normalizeArguments([...words.slice(0, -1), ...(flag ? [flag] : [])], program);
  // With no cluster at hand there is nothing to offer, and an error would garble the prompt.
  const found = await suggest(before, typed, program).catch(() => []);
  const lines = (found === 'files' ? [] : found)
    .filter(([value]) => value.startsWith(typed))
    .map(([value, description]) =>
      [printable(flag ? `${flag}=${value}` : value), description ?? []].flat().join('\t'),
    );
  stdout.write([...lines, found === 'files' ? OFFER_FILES : NO_FILES, ''].join('\n'));
}

async function suggest(before: string[], typed: string, program: Command): Promise<Suggestion[] | 'files'> {
  const command = program.commands.find((each) => each.name() === before[0]);
  const options = [...(command?.options ?? []), ...program.options];
  const named = (word = ''): Option | undefined =>
    options.find(({ short, long }) => word === short || word === long);
  const awaited = named(before.at(-1))?.required ? named(before.at(-1)) : undefined;
  const fromCluster = async (what: 'context' | 'namespace' | 'inventory'): Promise<Suggestion[]> => {
    program.parseOptions(awaited ? before.slice(0, -1) : before);
    const { namesOf } = await import('../work.js');
    return (await namesOf(what, program.opts<ClusterFlags>())).map((name) => [name]);
  };

  if (awaited) {
    const name = awaited.name();
    if (name === 'context' || name === 'namespace') return fromCluster(name);
    return /<(path|file|folder)>/.test(awaited.flags) ? 'files' : choices(awaited.argChoices);
  }
  if (typed.startsWith('-')) {
    return options.flatMap(({ long, hidden, description }) => (long && !hidden ? [[long, description]] : []));
  }
  const given = before.filter((word, at) => !word.startsWith('-') && !named(before[at - 1])?.required);
  if (given.length === 0) return program.commands.map((each) => [each.name(), each.description()]);
  const argument = command?.registeredArguments[given.length - 1];
  return argument?.name() === 'name' ? fromCluster('inventory') : choices(argument?.argChoices);
}

const choices = (values: readonly string[] = []): Suggestion[] => values.map((value) => [value]);
