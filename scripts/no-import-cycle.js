// An ESLint rule. It counts every import: of values, of types, dynamic ones and re-exports.
// Folders must not form a cycle either, with each other or with the files beside them.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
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
function chainTo(goal, file, seen, targetsOf = (one) => importsOf(one).map(({ target }) => target)) {
  if (file === goal) return [file];
  if (seen.has(file)) return undefined;
  seen.add(file);
  for (const target of targetsOf(file)) {
    const rest = chainTo(goal, target, seen, targetsOf);
    if (rest) return [file, ...rest];
  }
}

/** The file or folder directly in `parent` that holds `file`. */
const childOf = (parent, file) => join(parent, relative(parent, file).split(sep)[0]);
const isInside = (parent, file) => file.startsWith(parent + sep);

function filesIn(path) {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path, { recursive: true }).flatMap((name) =>
    name.endsWith('.ts') ? join(path, name) : [],
  );
}

/** The siblings that this file or folder imports from. They are kept for a moment, which is most of a lint run. */
const siblings = new Map();
function siblingsOf(path) {
  if (siblings.get(path)?.until > Date.now()) return siblings.get(path).all;
  const parent = dirname(path);
  const targets = filesIn(path).flatMap((file) => importsOf(file).map(({ target }) => target));
  const all = new Set(targets.filter((one) => isInside(parent, one)).map((one) => childOf(parent, one)));
  siblings.set(path, { all, until: Date.now() + 10_000 });
  return all;
}

/** The files or folders of a cycle that the import of `target` closes, from `file` on. */
function cycleOf(file, target, seen) {
  const files = chainTo(file, target, seen);
  if (files) return [file, ...files];
  let parent = dirname(file);
  while (!isInside(parent, target)) parent = dirname(parent);
  const from = childOf(parent, file);
  const folders = chainTo(from, childOf(parent, target), new Set(), siblingsOf);
  return folders && [from, ...folders];
}

export const noImportCycle = {
  meta: { type: 'problem', messages: { cycle: 'This import closes a cycle: {{chain}}.' } },
  create: (context) => ({
    Program() {
      const { filename, sourceCode, cwd } = context;
      const seen = new Set();
      for (const { target, pos } of importsIn(filename, sourceCode.text)) {
        const files = cycleOf(filename, target, seen);
        if (!files) continue;
        const chain = files.map((file) => relative(cwd, file)).join(' → ');
        context.report({ messageId: 'cycle', data: { chain }, loc: sourceCode.getLocFromIndex(pos) });
      }
    },
  }),
};
