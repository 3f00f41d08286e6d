// Prints every declaration that a user of the package can reach, by name and without comments.
// It names no file, so moving code or rewording its comments changes nothing.
import { resolve } from 'node:path';
import ts from 'typescript';

const ENTRY_POINTS = {
  'kube-inventory': 'index',
  'kube-inventory/helm': 'helm/index',
  'kube-inventory/operator': 'operator/index',
  'kube-inventory/testing': 'testing/index',
};

const { options } = ts.parseJsonConfigFileContent(
  ts.readConfigFile('tsconfig.json', ts.sys.readFile).config,
  ts.sys,
  resolve(),
);
const emitted = new Map();
const sources = Object.values(ENTRY_POINTS).map((name) => resolve(`src/${name}.ts`));
ts.createProgram(sources, { ...options, noCheck: true, emitDeclarationOnly: true }).emit(
  undefined,
  (file, text) => emitted.set(file, text),
);

// The declarations are read back from memory, so that only what they refer to is followed.
const declarationsOf = (name) => resolve(options.outDir, `${name}.d.ts`);
const program = ts.createProgram(
  Object.values(ENTRY_POINTS).map(declarationsOf),
  { ...options, noLib: true, types: [] },
  {
    ...ts.createCompilerHost(options),
    directoryExists: () => true,
    fileExists: (file) => emitted.has(file),
    getSourceFile: (file, version) =>
      emitted.has(file) ? ts.createSourceFile(file, emitted.get(file), version, true) : undefined,
  },
);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });
const printed = new Map();

function follow(alias) {
  const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
  for (const declaration of symbol.declarations ?? []) {
    const node = ts.isVariableDeclaration(declaration) ? declaration.parent.parent : declaration;
    if (!node.parent || !ts.isSourceFile(node.parent) || printed.has(node)) continue;
    const text = printer
      .printNode(ts.EmitHint.Unspecified, node, node.parent)
      .replace(/^export /, '')
      .replace(/import\("\.[^"]*"\)\./g, '')
      .replace(/^ *(private \w.*|#private;)\n/gm, '');
    printed.set(node, { name: symbol.name, text });
    visit(node);
  }
}

function visit(node) {
  const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
  if (symbol) follow(symbol);
  ts.forEachChild(node, visit);
}

console.log(
  '// The public types. After a change that was meant, refresh this file with `npm run api`, and review it.',
);
for (const [specifier, name] of Object.entries(ENTRY_POINTS)) {
  const exported = checker.getExportsOfModule(
    checker.getSymbolAtLocation(program.getSourceFile(declarationsOf(name))),
  );
  exported.forEach(follow);
  const names = exported.map(
    (symbol) => `${symbol.declarations.some(ts.isTypeOnlyExportDeclaration) ? 'type ' : ''}${symbol.name}`,
  );
  console.log(
    `\ndeclare module '${specifier}' {\n    export {\n${names
      .sort()
      .map((each) => `        ${each},\n`)
      .join('')}    };\n}`,
  );
}
for (const { text } of [...printed.values()].sort((a, b) => a.name.localeCompare(b.name, 'en')))
  console.log(`\n${text}`);
