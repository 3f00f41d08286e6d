import { readFile } from 'node:fs/promises';
import { basename, join, sep } from 'node:path';

/**
 * Tells which paths in a chart's folder cannot affect its render: `.git`, and those that a plain rule of
 * `.helmignore` names. It may miss what helm ignores, which costs a needless rollout and hides no change.
 */
export async function readIgnoreRules(folder: string): Promise<(path: string, isFolder: boolean) => boolean> {
  const text = await readFile(join(folder, '.helmignore'), 'utf8').catch(() => '');
  const lines = text.split('\n').map((line) => line.trim());
  const plain = lines.some((line) => line.startsWith('!'))
    ? []
    : lines.filter((line) => /^[-\w.*~/]+$/.test(line));
  const rules = ['.git', ...plain].map((rule) => ({
    wholePath: /\/./.test(rule),
    foldersOnly: rule.endsWith('/'),
    pattern: new RegExp(
      `^${rule
        .replace(/^\/|\/$/g, '')
        .replaceAll('.', '\\.')
        .replaceAll('*', '[^/]*')}$`,
    ),
  }));
  return (path, isFolder) =>
    rules.some(
      ({ wholePath, foldersOnly, pattern }) =>
        (isFolder || !foldersOnly) && pattern.test(wholePath ? path.replaceAll(sep, '/') : basename(path)),
    );
}
