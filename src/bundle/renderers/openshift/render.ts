import { InputError, type Manifest } from '../../../index.js';
import type { Workspace } from '../../../sandbox/workspace.js';
import type { TemplateOptions } from '../../spec.js';
import { RenderBudget } from '../../../sandbox/parse/budget.js';
import { BoundedParser } from '../../../sandbox/parse/parser.js';
import { currentApiVersion } from './api-groups.js';
import { isMapping, templateList, resolveParameters, type Mapping } from './parameters.js';

const REFERENCE = /\$\{(\w+)\}/g;

/** Replaces each OpenShift Template with its objects, as `oc process` does. Other objects stay as they are. */
export async function processTemplates(
  manifests: Manifest[],
  { parameters = {} }: TemplateOptions,
  readSeed: () => Promise<Buffer>,
  workspace: Workspace,
): Promise<Manifest[]> {
  const templates = manifests.filter(isTemplate);
  if (manifests.length > 0 && templates.length === 0) {
    throw new InputError('spec.render.openshiftTemplate is set, and the source has no Template');
  }
  const given = new Map(Object.entries(parameters));
  const declared = new Set(
    templates.flatMap((one) => templateList(one, 'parameters').map(({ name }) => name)),
  );
  const unknown = [...given.keys()].filter((name) => !declared.has(name));
  if (templates.length > 0 && unknown.length > 0) {
    throw new InputError(unknown.map((name) => `no Template has a parameter ${JSON.stringify(name)}`));
  }

  const substitutions = new RenderBudget(workspace.limits);
  const parser = new BoundedParser(workspace);
  let seed: Promise<Buffer> | undefined;
  const results: Manifest[][] = [];
  for (const manifest of manifests) {
    if (isTemplate(manifest)) {
      const values = await resolveParameters(manifest, given, () => (seed ??= readSeed()), substitutions);
      results.push(await instantiate(manifest, values, substitutions, parser));
    } else {
      parser.budget.count(1);
      results.push([manifest]);
    }
  }
  return results.flat();
}

function isTemplate({ apiVersion, kind }: Manifest): boolean {
  return kind === 'Template' && (apiVersion === 'template.openshift.io/v1' || apiVersion === 'v1');
}

async function instantiate(
  template: Manifest,
  values: Map<string, string>,
  substitutions: RenderBudget,
  parser: BoundedParser,
): Promise<Manifest[]> {
  const source = `Template ${template.metadata.name}`;
  const labels = template.labels ?? {};
  if (!isMapping(labels)) throw new InputError(`${source}: labels must be a mapping`);

  const fill = (text: string): string =>
    text.replace(REFERENCE, (reference, name: string) => {
      const value = values.get(name) ?? reference;
      substitutions.spend(value.length);
      return value;
    });

  /** Writes JSON text, so that `${{X}}` goes in unrounded and the result is checked like any manifest. */
  function write(value: unknown): string {
    if (Array.isArray(value)) return `[${value.map(write).join()}]`;
    if (isMapping(value)) {
      const pairs = Object.entries(value).map(([key, item]) => `${JSON.stringify(fill(key))}:${write(item)}`);
      return `{${pairs.join()}}`;
    }
    if (typeof value !== 'string') return String(value);
    const raw = values.get(/^\$\{\{(\w+)\}\}$/.exec(value)?.[1] ?? '');
    if (raw === undefined) return JSON.stringify(fill(value));
    substitutions.spend(raw.length);
    return isJson(raw) ? raw.replaceAll('\n', ' ') : JSON.stringify(raw);
  }

  const listed = templateList(template, 'objects');
  substitutions.count(listed.length);
  // One object a line, so that the line in a message is the object's position.
  const text = listed.map(withoutFixedNamespace).map(write).join('\n');
  const objects = await parser.manifests(text, source);
  for (const object of objects) object.apiVersion = currentApiVersion(object);
  if (Object.keys(labels).length === 0) return objects;
  const added = Object.fromEntries(
    Object.entries(labels).map(([key, value]) => [
      fill(key),
      typeof value === 'string' ? fill(value) : value,
    ]),
  ) as Record<string, string>;
  for (const { metadata } of objects) {
    parser.budget.spendOn(added);
    metadata.labels = { ...metadata.labels, ...added };
  }
  return objects;
}

/** A Template is for any namespace: OpenShift keeps an object's own only if a parameter chooses it. */
function withoutFixedNamespace(object: Mapping): Mapping {
  if (!isMapping(object.metadata)) return object;
  const { namespace, ...metadata } = object.metadata;
  return typeof namespace === 'string' && namespace.includes('${') ? object : { ...object, metadata };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
