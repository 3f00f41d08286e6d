import { InputError, type Manifest } from '../../../index.js';
import type { RenderBudget } from '../../../sandbox/parse/budget.js';
import { expandExpression } from './expression.js';

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The `objects` or `parameters` of a Template. */
export function templateList(template: Manifest, field: string): Mapping[] {
  const list = template[field] ?? [];
  if (Array.isArray(list) && list.every(isMapping)) return list;
  throw new InputError(`Template ${template.metadata.name}: ${field} must be a list of mappings`);
}

/** The value of each parameter: the Bundle's, else the Template's, else a generated one. */
export async function resolveParameters(
  template: Manifest,
  given: Map<string, string>,
  seed: () => Promise<Buffer>,
  budget: RenderBudget,
): Promise<Map<string, string>> {
  const values = new Map<string, string>();
  const problems: string[] = [];
  for (const parameter of templateList(template, 'parameters')) {
    const { name, generate: generator, from, required } = parameter;
    if (typeof name !== 'string' || !/^\w+$/.test(name)) {
      problems.push('a parameter needs a name of letters, digits and "_"');
      continue;
    }
    let value = given.get(name) ?? parameter.value ?? '';
    if (value === '' && generator && !given.has(name)) {
      const known = generator === 'expression' && typeof from === 'string';
      const generated = known ? expandExpression(from, name, await seed()) : undefined;
      if (generated === undefined) {
        problems.push(`parameter ${name} needs generate: expression, and a from such as "[a-z0-9]{16}"`);
        continue;
      }
      budget.spend(generated.length);
      value = generated;
    }
    if (typeof value !== 'string') problems.push(`the value of parameter ${name} must be a string; quote it`);
    else if (value === '' && required === true)
      problems.push(`parameter ${name} is required and has no value`);
    else values.set(name, value);
  }
  if (problems.length === 0) return values;
  throw new InputError(problems.map((problem) => `Template ${template.metadata.name}: ${problem}`));
}
