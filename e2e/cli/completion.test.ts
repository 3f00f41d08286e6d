import { chmodSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  admin,
  commandPath,
  configMap,
  inventory,
  manifestFile,
  plane,
  root,
  scratch,
  succeed,
} from '../support/index.js';
import { shellProgram } from '../support/tools.js';

const namespace = await admin.namespace();
for (const name of ['web', 'worker']) {
  await succeed(inventory(['apply', name, '-n', namespace, '-f', manifestFile([configMap(name)])]));
}
const config = JSON.parse(plane.kubeConfig.exportConfig());
config.contexts.push({ name: 'arn:aws:eks', context: { ...config.contexts[0].context, namespace } });

// Each types the line and a tab into a real shell, and prints the words that then reach the command.
const wrapper = `#!/bin/sh
case $1 in completion|__complete) exec "${process.execPath}" "${commandPath}" "$@";; esac
echo "$*" > "$HOME/completed"`;
const shells = {
  bash: { start: 'bash --noprofile --rcfile rc', rc: 'source <(inventory completion bash)' },
  zsh: {
    start: `${shellProgram('zsh')} -d`,
    rc: 'autoload compinit; compinit -uD; source <(inventory completion zsh)',
  },
};

function home(rc = '') {
  const cwd = scratch({
    'bin/inventory': wrapper,
    config: JSON.stringify(config),
    'manifests.yaml': '',
    rc,
    '.zshrc': rc,
  });
  chmodSync(join(cwd, 'bin/inventory'), 0o755);
  const PATH = `${cwd}/bin:${process.env.PATH}`;
  return { cwd, env: { HOME: cwd, ZDOTDIR: cwd, KUBECONFIG: join(cwd, 'config'), PATH, TERM: 'xterm' } };
}

async function completed(shell: string, line: string) {
  const options = home(shells[shell]?.rc);
  if (shell === 'fish') {
    const script = 'inventory completion fish | source; complete -C $argv[1]';
    const { stdout } = await succeed(
      plane.run(shellProgram('fish'), ['-N', '-c', script, `inventory ${line}`], options),
    );
    return line.replace(
      /\S*$/,
      stdout
        .trim()
        .split('\n')
        .map((each) => each.split('\t')[0])
        .join('|'),
    );
  }
  const keys = `printf 'inventory %s\\t\\nexit\\n' "$1" | script -qec "$0" /dev/null >&2; cat completed`;
  return (await succeed(plane.run('sh', ['-c', keys, shells[shell].start, line], options))).stdout.trim();
}

describe.concurrent.each(['bash', 'zsh', 'fish'])('%s', (shell) => {
  test.for([
    ['a command', 'del', 'ete'],
    ['a flag', 'apply web --dry', '-run'],
    ["a flag's value", 'list --output=js', 'on'],
    ['a file', 'apply web -f man', 'ifests.yaml'],
    ['a context', 'list --context arn:a', 'ws:eks'],
    ['a namespace', `list -n ${namespace.slice(0, -1)}`, namespace.slice(-1)],
    ['an inventory', `-n ${namespace} delete -o json we`, 'b'],
    ["an inventory of the context's namespace", 'list --context=arn:aws:eks wo', 'rker'],
  ])('completes %s', async ([, typed, rest]) => {
    expect(await completed(shell, typed)).toBe(typed + rest);
  });
});

test("kubectl completes the plugin's arguments", async () => {
  const bin = scratch();
  for (const name of ['kubectl-inventory', 'kubectl_complete-inventory'])
    symlinkSync(commandPath, join(bin, name));
  const env = { PATH: `${bin}:${process.env.PATH}` };
  const { stdout } = await succeed(
    plane.kubectl(['__complete', 'inventory', 'delete', '-n', namespace, ''], { env }),
  );
  expect(stdout).toBe('web\nworker\n:4\n');
});

test('Tab after a whole delete command deletes nothing, where bins are shims as under pnpm', async () => {
  const folder = scratch();
  const { bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  for (const [name, entry] of Object.entries<string>(bin)) {
    const shim = `#!/bin/sh\nexec "${process.execPath}" "${join(root, entry)}" "$@"`;
    writeFileSync(join(folder, name), shim, { mode: 0o755 });
  }
  const env = { PATH: `${folder}:${process.env.PATH}` };
  const { stdout } = await plane.kubectl(['__complete', 'inventory', 'delete', '-n', namespace, 'web'], {
    env,
  });
  expect(await admin.get(configMap('web', namespace))).toBeDefined();
  expect(stdout).toBe('web\n:4\n');
});

test('with no cluster, completion offers nothing and says nothing', async () => {
  const { code, stdout, stderr } = await inventory(['__complete', 'delete', '--kubeconfig', 'absent', '']);
  expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: ':4\n', stderr: '' });
});
