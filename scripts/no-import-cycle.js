// An ESLint rule. It counts every import: of values, of types, dynamic ones and re-exports.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import ts from 'typescript';

function importsIn(file, text) {
  return ts
    .preProcessFile(text)
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName, pos }) => ({ target: resolve(dirname(file), fileName.replace(/\.js$/, '.ts')), pos }))
    .filter(({ target }) => existsSync(target));
}

// By text and not by name, since an editor keeps the linter running while files change.
const known = new Map();
function importsOf(file) {
  const text = readFileSync(file, 'utf8');
  if (known.get(file)?.text !== text) known.set(file, { text, imports: importsIn(file, text) });
  return known.get(file).imports;
}

/** The files on a way from `file` to `goal`, or undefined. */
function chainTo(goal, file, seen) {
  if (file === goal) return [file];
  if (seen.has(file)) return undefined;
  seen.add(file);
  for (const { target } of importsOf(file)) {
    const rest = chainTo(goal, target, seen);
    if (rest) return [file, ...rest];
  }
}

export const noImportCycle = {
  meta: { type: 'problem', messages: { cycle: 'This import closes a cycle: {{chain}}.' } },
  create: (context) => ({
    Program() {
      const { filename, sourceCode, cwd } = context;
      const seen = new Set();
      for (const { target, pos } of importsIn(filename, sourceCode.text)) {
        const files = chainTo(filename, target, seen);
        if (!files) continue;
        const chain = [filename, ...files].map((file) => relative(cwd, file)).join(' → ');
        context.report({ messageId: 'cycle', data: { chain }, loc: sourceCode.getLocFromIndex(pos) });
      }
    },
  }),
};
