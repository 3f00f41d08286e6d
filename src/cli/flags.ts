import { InvalidArgumentError, Option, type Command } from 'commander';
import parseDuration from 'parse-duration';
import type { ContextOverrides } from '../kubeconfig/load.js';

const FORMATS = ['table', 'wide', 'json', 'yaml', 'name'] as const;
export type Format = (typeof FORMATS)[number];

export interface ClusterFlags extends ContextOverrides {
  verbose?: boolean;
}

export interface ReadFlags extends ClusterFlags {
  output: Format;
  timeout?: number;
  concurrency?: number;
}

export interface InputFlags {
  filename?: string[];
  kustomize?: string;
  recursive?: boolean;
  allowEmpty?: boolean;
}

/** They go to the library as its options. `run` renames the few whose names differ. */
export interface RunFlags extends ReadFlags, InputFlags {
  lockTtl?: number;
  dryRun?: boolean;
  interactive?: boolean;
  readOnly?: boolean;
  createNamespace?: boolean;
  prune?: boolean;
  pruneFirst?: boolean;
  maxPrune?: number;
  hooks?: boolean;
  revision?: string;
  full?: boolean;
  wait?: boolean;
  adopt?: boolean;
  takeOver?: boolean;
  retire?: boolean;
  absorbManager?: string[];
  dangerousDeleteContents?: boolean;
}

/** In milliseconds. The parser alone would read "30" as 30 ms, and skip what it does not know. */
export function duration(text: string): number {
  const ms = /^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text) ? Math.round(parseDuration(text) ?? 0) : 0;
  if (ms > 0) return ms;
  throw new InvalidArgumentError('Give a time above zero with its unit, such as 30s, 5m or 1h30m.');
}

export function count(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number above zero.');
}

/** Help text, from a caption and a command line for each example. */
export function examples(byCaption: Record<string, string>): string {
  const all = Object.entries(byCaption).map(([caption, line]) => `  # ${caption}\n  ${line}`);
  return `\nExamples:\n${all.join('\n\n')}`;
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addClusterFlags(program: Command): Command {
  return program
    .option('-n, --namespace <name>', "the ledger's namespace, and the default for objects that name none")
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--kubeconfig <file>', 'the kubeconfig to use, in place of $KUBECONFIG and ~/.kube/config')
    .option('-s, --server <url>', "the API server, in place of the context's")
    .option('--token <token>', "a bearer token, in place of the context's")
    .option('--certificate-authority <file>', "the CA that signed the server's certificate")
    .option('--insecure-skip-tls-verify', "do not check the server's certificate")
    .option('--as <user>', 'the user to impersonate')
    .option('--as-group <group>', 'with --as: a group to impersonate; may be repeated', repeated)
    .option('-v, --verbose', 'log each request, without its headers and body');
}

export function addReadFlags(command: Command): Command {
  return command
    .addOption(new Option('-o, --output <format>', 'how to print').choices(FORMATS).default('table'))
    .option('--timeout <time>', 'for the whole run, waits included (default: 5m)', duration)
    .option('--concurrency <count>', 'requests at a time (default: 32)', count);
}

function refuseTwoUsesOfStdin(command: Command): void {
  const {
    interactive,
    dryRun,
    filename = [],
    values = [],
  } = command.opts<RunFlags & { values?: string[] }>();
  if (interactive && !dryRun && [...filename, ...values].includes('-') && command.name() !== 'diff')
    command.error(
      'error: --interactive asks on stdin, so no input can come from there. In place of -, pass a file or <(COMMAND)',
    );
}

export function addRunFlags(command: Command): Command {
  return addReadFlags(command)
    .option('--dry-run', 'say what would happen, and write nothing')
    .option('-i, --interactive', 'show the cluster and the plan, and ask before the first write')
    .hook('preAction', refuseTwoUsesOfStdin)
    .option('--revision <text>', "a commit or a note, for the ledger's history")
    .option('--lock-ttl <time>', "how long a killed run's lock holds up the next (default: 30s)", duration);
}

export function addInputFlags(command: Command, { required }: { required: boolean }): Command {
  const filename = new Option('-f, --filename <path>', 'a file, a folder, or - for stdin; may be repeated')
    .argParser(repeated)
    .makeOptionMandatory(required);
  // An empty list of files satisfies whatever asks whether there is an input.
  const kustomize = new Option(
    '-k, --kustomize <folder>',
    'build this kustomization, in place of -f',
  ).implies({
    filename: [],
  });
  return command
    .addOption(filename)
    .addOption(kustomize)
    .option('-R, --recursive', 'read the folders inside a folder too')
    .option('--create-namespace', "create the ledger's namespace if it is missing");
}

export const allowEmpty = (): Option =>
  new Option('--allow-empty', 'accept an empty input, and so prune every member');

export const takeOver = (): Option =>
  new Option('--take-over', 'take existing objects, also from another inventory');

export const absorbManager = (): Option =>
  new Option('--absorb-manager <name>', "take that field manager's fields too; may be repeated").argParser(
    repeated,
  );

export const deleteContents = (): Option =>
  new Option('--dangerous-delete-contents', "delete a Namespace or CRD although it holds others' objects");
