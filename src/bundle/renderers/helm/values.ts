import { readFile, realpath, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { InputError } from '../../../index.js';
import type { BundleContext } from '../../context.js';
import { RenderBudget } from '../../parse/budget.js';
import { BoundedParser } from '../../parse/parser.js';
import type { HelmOptions } from '../../spec.js';
import { isInside, type Checkout, type RenderBounds } from '../../workspace.js';
import { jsonWithBigints } from './json.js';
import { quotableForms } from './sensitive.js';

/** One `--values` file. A later one overrides an earlier one. */
export interface ValuesLayer {
  /** Names it in messages. */
  label: string;
  text: string;
  secret?: boolean;
}

export async function readValuesFrom(
  { valuesFrom = [] }: HelmOptions,
  context: BundleContext,
): Promise<ValuesLayer[]> {
  const layers: ValuesLayer[] = [];
  for (const { kind, name, key = 'values.yaml' } of valuesFrom) {
    const content = new Map(Object.entries(await context.readKeys(kind, name))).get(key);
    if (!content) throw new InputError(`valuesFrom: ${kind} ${name} has no key ${key}`);
    layers.push({ label: `${key} of ${kind} ${name}`, text: content.toString(), secret: kind === 'Secret' });
  }
  return layers;
}

/** A name is relative to the chart's folder, or else to the root of the source. */
export async function readValuesFiles(
  { valuesFiles = [] }: HelmOptions,
  { root, target }: Checkout,
  { limits }: RenderBounds,
): Promise<ValuesLayer[]> {
  const folder = (await stat(target)).isDirectory() ? target : dirname(target);
  const budget = new RenderBudget(limits);
  const layers: ValuesLayer[] = [];
  for (const name of valuesFiles) {
    const file =
      (await fileInside(root, resolve(folder, name))) ?? (await fileInside(root, resolve(root, name)));
    if (!file) throw new InputError(`valuesFiles: ${JSON.stringify(name)} is not a file in the source`);
    budget.spend((await stat(file)).size);
    layers.push({ label: name, text: await readFile(file, 'utf8') });
  }
  return layers;
}

async function fileInside(root: string, path: string): Promise<string | undefined> {
  const real = isInside(root, path) ? await realpath(path).catch(() => '') : '';
  return isInside(root, real) && (await stat(real)).isFile() ? real : undefined;
}

export function inlineValues({ values = {} }: HelmOptions): ValuesLayer {
  return { label: 'spec.render.helm.values', text: jsonWithBigints(values) };
}

/** The values that came from Secrets, in each form that a message might quote. */
export async function secretValuesIn(layers: ValuesLayer[], bounds: RenderBounds): Promise<string[]> {
  const parser = new BoundedParser(bounds);
  const documents: unknown[] = [];
  for (const { text, label } of layers.filter(({ secret }) => secret)) {
    const parsed = await parser.documents(text, label, 'yaml-1.1');
    if (parsed.some((document) => typeof document !== 'object' || Array.isArray(document))) {
      throw new InputError(`${label} must be a YAML mapping of values`);
    }
    documents.push(parsed);
  }
  return quotableForms(documents);
}
