import { readFile, realpath, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { InputError } from '../../../index.js';
import type { Context } from '../../../operator/index.js';
import { readKeys } from '../../keys.js';
import { RenderBudget } from '../../../sandbox/parse/budget.js';
import { BoundedParser } from '../../../sandbox/parse/parser.js';
import type { HelmOptions } from '../../spec.js';
import { isInside, type Checkout, type RenderBounds } from '../../../sandbox/workspace.js';
import { fileInArchive } from '../../../helm/chart.js';
import type { ValuesLayer } from '../../../helm/template.js';
import { jsonWithBigints } from '../../../helm/json.js';
import { quotableForms } from '../../../messages/mask.js';

export async function readValuesFrom(
  { valuesFrom = [] }: HelmOptions,
  context: Context,
): Promise<ValuesLayer[]> {
  const layers: ValuesLayer[] = [];
  for (const { kind, name, key = 'values.yaml' } of valuesFrom) {
    const content = new Map(Object.entries(await readKeys(context, kind, name))).get(key);
    if (!content) throw new InputError(`valuesFrom: ${kind} ${name} has no key ${key}`);
    layers.push({ label: `${key} of ${kind} ${name}`, text: content.toString(), secret: kind === 'Secret' });
  }
  return layers;
}

/** A name is relative to the chart's folder, or else to the root of the source. Last, an archive is searched. */
export async function readValuesFiles(
  { valuesFiles = [] }: HelmOptions,
  { root, target }: Checkout,
  bounds: RenderBounds,
): Promise<ValuesLayer[]> {
  const folder = (await stat(target)).isDirectory() ? target : dirname(target);
  const budget = new RenderBudget(bounds.limits);
  const layers: ValuesLayer[] = [];
  for (const name of valuesFiles) {
    const file =
      (await fileInside(root, resolve(folder, name))) ?? (await fileInside(root, resolve(root, name)));
    const packed = !file && folder !== target ? await fileInArchive(target, name, bounds) : undefined;
    budget.spend(file ? (await stat(file)).size : (packed?.length ?? 0));
    const content = file ? await readFile(file) : packed;
    if (!content) throw new InputError(`valuesFiles: ${JSON.stringify(name)} is not a file in the source`);
    layers.push({ label: name, text: content.toString() });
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
