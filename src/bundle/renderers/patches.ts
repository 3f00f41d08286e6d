import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Manifest } from '../../index.js';
import { toJson } from '../../manifest/json.js';
import { BoundedParser } from '../../sandbox/parse/parser.js';
import { runProgram } from '../../sandbox/program.js';
import { hideValues, hideValuesIn, withoutQuotations } from '../../sandbox/redact.js';
import type { Workspace } from '../../sandbox/workspace.js';
import type { Patch } from '../spec.js';
import type { RendererOutput } from './renderer.js';

/** JSON allows these characters as they are. YAML refuses them, or takes them for a line break. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

const idOf = ({ apiVersion, kind, metadata }: Manifest): string =>
  [apiVersion, kind, metadata.namespace || 'default', metadata.name].join(' ');

/** The objects, as kustomize patches them. */
export async function applyPatches(
  { objects, sensitive = [] }: RendererOutput,
  patches: readonly Patch[],
  workspace: Workspace,
): Promise<Manifest[]> {
  async function build(resources: Iterable<Manifest>): Promise<Manifest[]> {
    const folder = await mkdtemp(join(workspace.home, 'patches-'));
    const kustomization = {
      resources: ['objects.yaml'],
      // Field by field, since a `path` would name a file.
      patches: patches.map(({ target, patch, options }) => ({ target, patch, options })),
      sortOptions: { order: 'fifo' },
    };
    await writeFile(join(folder, 'objects.yaml'), Array.from(resources, asYaml).join('\n---\n'));
    await writeFile(join(folder, 'kustomization.yaml'), asYaml(kustomization));
    const output = await runProgram(
      {
        command: ['kustomize', 'build', folder],
        label: 'spec.patches: kustomize',
        redact: (stderr) => withoutQuotations(hideValues(stderr.replaceAll(folder, ''), sensitive)),
      },
      workspace,
    );
    return new BoundedParser(workspace).manifests(output, 'patched objects').catch((error: unknown) => {
      throw hideValuesIn(error, sensitive);
    });
  }

  // kustomize refuses two objects of one name, such as a hook and a member. Each repeat is patched in place
  // of the first, beside all the others, because a patch with no target must find its object.
  const [first = new Map<string, Manifest>(), ...repeats] = withoutRepeats(objects);
  const patched = await build(first.values());
  for (const layer of repeats) {
    const built = await build(new Map([...first, ...layer]).values());
    patched.push(...built.filter((object) => layer.has(idOf(object))));
  }
  return patched;
}

/** The first object of each name, then the second of each name that has one, and so on. */
function withoutRepeats(objects: readonly Manifest[]): Map<string, Manifest>[] {
  const layers: Map<string, Manifest>[] = [];
  const counts = new Map<string, number>();
  for (const object of new Map(objects.map((one) => [toJson(one), one])).values()) {
    const id = idOf(object);
    const earlier = counts.get(id) ?? 0;
    counts.set(id, earlier + 1);
    (layers[earlier] ??= new Map()).set(id, object);
  }
  return layers;
}

const asYaml = (value: unknown): string =>
  toJson(value).replace(UNSAFE_IN_YAML, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
