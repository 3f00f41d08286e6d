import { rmSync } from 'node:fs';
import { devNull } from 'node:os';
import { commandPath } from '../support/access.js';
import { run, scratchFile } from '../support/process.js';
import { duration, megabytes, table } from './format.js';
import { median, rounds, seconds } from './measure.js';

const SIZE = 60 * 2 ** 20;
const HEAD = 'apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n';
const JSON_HEAD = '{"apiVersion":"example.com/v1","kind":"Thing","metadata":{"name":"a"}';

const filled = (part: string) => part.repeat(Math.floor(SIZE / part.length));
const tiny = (count: number) => `[${'{},'.repeat(count)}{}]`;
const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]\n`);

/** Each input, and the words of the limit that it must meet. */
const inputs: Record<string, [() => string, string]> = {
  'One bare list, `[{},{},…]`': [() => `[${filled('{},')}{}]`, 'values in one object'],
  'One JSON object of tiny values': [
    () => `${JSON_HEAD},"spec":[${filled('{},')}{}]}`,
    'values in one object',
  ],
  'JSON objects, each just under the limit': [
    () => filled(`${JSON_HEAD},"spec":${tiny(999_000)}}\n`),
    'values in one input',
  ],
  'YAML objects, each just under the limit': [
    () => filled(`${HEAD}spec: ${tiny(999_000)}\n---\n`),
    'values in one input',
  ],
  'Empty YAML documents': [() => filled('---\n'), 'lines and escapes'],
  'One string of short lines': [() => `${HEAD}spec: |\n${filled(' a\n')}`, 'lines and escapes'],
  'Small YAML objects': [() => filled(`${HEAD}---\n`), 'objects in one input'],
  'A List of empty items': [() => `kind: List\nitems: [${filled('{},')}{}]`, 'objects in one input'],
  'Nested lists': [() => `${HEAD}spec: ${filled('[')}`, 'levels deep'],
  'Aliases that multiply': [() => `${HEAD}a0: &a0 x\n${levels.join('')}`, 'aliases expand'],
  'Too many bytes': [() => filled('#').padEnd(65 * 2 ** 20), 'limit of 64 MiB'],
};

export async function benchRefusals(): Promise<string> {
  const rows = [];
  for (const [name, [make, limit]] of Object.entries(inputs)) {
    const text = make();
    const file = scratchFile('input.yaml', text);
    const args = [
      '--max-old-space-size=1024',
      commandPath,
      'apply',
      'web',
      '-f',
      file,
      '--kubeconfig',
      devNull,
    ];
    const times = [];
    for (let round = 0; round < rounds; round++) {
      const running = run(process.execPath, args);
      times.push(await seconds(() => running));
      const { code, stderr } = await running;
      if (code !== 2 || !stderr.includes(limit))
        throw new Error(`${name}: exit ${code}: ${stderr.slice(0, 500)}`);
    }
    rmSync(file);
    rows.push([name, megabytes(text.length), duration(median(times))]);
  }
  return [
    table(['input', 'size', 'refused after'], rows),
    'The whole command, with its heap limited to 1 GiB.',
  ].join('\n\n');
}
