// The tutorial and the webapp project, followed as they are written: outside the checkout, from a packed archive.
import { copyFileSync, cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { spawnTethered } from '../../src/testing/tether.js';
import { eventually, root, scratch } from '../support/index.js';
import { tarball } from '../support/package.js';

const archive = await tarball();

const blocksOf = (page: string) =>
  [...readFileSync(join(root, page), 'utf8').matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(
    ([, language, text]) => ({
      language,
      text,
    }),
  );

/** One shell in a new folder that holds the archive. `type` gives a line's output, and throws unless it exits 0. */
function terminal() {
  const cwd = scratch();
  copyFileSync(archive, join(cwd, basename(archive)));
  const npm = { npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };
  const env = { ...process.env, ...npm, KUBECACHEDIR: scratch() };
  const shell = spawnTethered('bash', [], { cwd, env, stdio: ['pipe', 'pipe', 'ignore'] });
  // The whole group, for what it runs in the background.
  onTestFinished(() => void process.kill(-shell.pid, 'SIGKILL'));
  let output = '';
  shell.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  shell.stdin.write('exec 2>&1\n');
  async function type(line: string) {
    output = '';
    shell.stdin.write(`{ ${line}\n} </dev/null; echo " exit=$?"\n`);
    const [, code] = await eventually(() => / exit=(\d+)\n/.exec(output) ?? false, { timeoutMs: 400_000 });
    if (code !== '0') throw new Error(`${line}\n${output}`);
    return output.replace(' exit=0\n', '');
  }
  return { cwd, type };
}

/** A line that a page shows. Ages and the width of columns may differ, and … stands for anything. */
const patternOf = (shown: string) =>
  RegExp(
    `^${shown
      .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
      .replace(/\b\d+s\b/g, '\\w+')
      .replace(/ +/g, ' +')
      .replaceAll('…', '.*')}$`,
    'm',
  );

test('the tutorial works as it is written, and prints what it shows', async () => {
  const { cwd, type } = terminal();
  // The servers are on PATH already.
  const blocks = blocksOf('docs/tutorial.md').filter(({ text }) => !text.startsWith('micromamba'));
  expect(blocks.filter(({ language }) => language === 'console').length).toBeGreaterThan(3);
  for (const { language, text } of blocks) {
    const [first, ...rest] = text.split('\n').filter(Boolean);
    if (language === 'sh') for (const line of [first, ...rest]) await type(line);
    else if (language !== 'console') writeFileSync(join(cwd, first.replace(/^(\/\/|#) /, '')), text);
    // These only read. A person types more slowly than the operator works.
    else
      await eventually(async () => {
        const printed = await type(first.replace('$ ', ''));
        for (const shown of rest) expect(printed).toMatch(patternOf(shown));
      });
  }
  await type('wait');
  expect(readFileSync(join(cwd, 'operator.log'), 'utf8')).toContain('"msg":"stopped"');
}, 600_000);

test("the webapp project passes its own tests with its README's two commands, and builds", async () => {
  const { cwd, type } = terminal();
  cpSync(join(root, 'examples/webapp'), cwd, { recursive: true });
  const [install, runTests] = blocksOf('examples/webapp/README.md')[0].text.trim().split('\n');
  await type(install);
  expect(await type(runTests)).toMatch(/ pass 8\n/);
  await type('npm run build');
  expect(existsSync(join(cwd, 'dist/operator.js'))).toBe(true);
}, 600_000);
