import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';
import { noImportCycle } from './scripts/no-import-cycle.js';

// A layer may import only those after it. `cluster` is the public face of the layers below it.
const layers = [
  'testing',
  'cli',
  'bundle',
  'helm',
  'sandbox',
  'operator',
  'cluster',
  'migrate',
  'inventory',
  'ledger',
  'kubeconfig',
  'kube',
  'manifest',
  'messages',
];

const forbid = (regex, message) => ({
  'no-restricted-imports': ['error', { patterns: [{ regex, message }] }],
});

const unusedVars = ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_$' }];

export default defineConfig(
  { ignores: ['dist', '.tools', 'e2e/fixtures', 'test/api/public-types.d.ts'] },
  js.configs.recommended,
  {
    files: ['**/*.{js,ts}'],
    extends: [ts.configs.recommended],
    rules: { 'no-undef': 'off', '@typescript-eslint/no-unused-vars': unusedVars },
  },
  {
    files: ['src/**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { local: { rules: { 'no-import-cycle': noImportCycle } } },
    rules: {
      'local/no-import-cycle': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': unusedVars,
      '@typescript-eslint/no-unnecessary-condition': ['error', { allowConstantLoopConditions: true }],
      'no-console': 'error',
    },
  },
  layers.slice(1).map((layer, index) => ({
    files: [`src/${layer}/**/*.ts`],
    rules: forbid(
      `^(\\.\\./)+(${layers.slice(0, index + 1).join('|')}|index\\.js)(/|$)`,
      `Imports point one way: ${layers.join(' → ')}.`,
    ),
  })),
  {
    files: ['src/inventory/{plan,guards}/**/*.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: ':function[async=true], TSTypeReference[typeName.name=/^(Promise|Api|Client|Run)$/]',
          message: 'Plans and guards are pure: they decide from what was observed, and send no request.',
        },
      ],
    },
  },
  {
    files: ['src/bundle/**/*.ts'],
    rules: forbid(
      `^(\\.\\./)+(?!(operator/index|manifest/json|messages/mask)\\.js$)(${layers.slice(layers.indexOf('operator')).join('|')})/`,
      'The Bundle operator reaches the cluster through the public API: index.js and operator/index.js.',
    ),
  },
);
