import type { Catalog } from '../../kube/discovery.js';
import type { Ref } from '../../kube/resource.js';
import { DEPENDS_ON } from '../../manifest/annotations.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import { containersOf } from '../member/containers.js';
import { dependenciesOf, type Dependency } from '../member/order-annotations.js';
import { kindSpellings } from '../member/spelling.js';
import { wavesOf } from '../member/order.js';
import { sortTopologically } from '../member/topological.js';
import type { Wanted } from '../member/wanted.js';

export interface Linked {
  /** By identity: the identities that an object depends on. */
  graph: Map<string, string[]>;
  problems: string[];
  warnings: string[];
}

/** Matches each `depends-on` of the objects in `waved` to the input. `earlier` are the hooks that run before them. */
export function linkDependencies(
  waved: readonly Wanted[],
  earlier: readonly Wanted[],
  catalog: Catalog,
): Linked {
  const linked: Linked = { graph: new Map(), problems: [], warnings: [] };
  const dependents = waved.filter(({ manifest }) => dependenciesOf(manifest.metadata.annotations).length > 0);
  if (dependents.length === 0) return linked;

  const byKey = new Map(waved.map((object) => [keyOf(object.ref), object]));
  const find = finder(
    [...waved, ...earlier].map(({ ref }) => ref),
    catalog,
  );
  for (const { ref, manifest, origin } of dependents) {
    const keys = new Set<string>();
    for (const dependency of dependenciesOf(manifest.metadata.annotations)) {
      const [key, another] = find(dependency, ref.namespace);
      const subject = `${origin}: ${describe(ref)}: ${dependency.annotation} names ${JSON.stringify(dependency.text)}`;
      if (another !== undefined)
        linked.problems.push(`${subject}, which fits several objects: write KIND.GROUP/NAMESPACE/NAME`);
      else if (key !== undefined) keys.add(key);
      else if (dependency.annotation !== DEPENDS_ON)
        linked.warnings.push(`${subject}, which is not in the input, so it is not waited for`);
      else
        linked.problems.push(
          `${subject}, which is neither a member in the input nor a hook that runs before the members`,
        );
    }
    const members = [...keys].filter((key) => byKey.has(key));
    if (members.length > 0) linked.graph.set(keyOf(ref), members);
  }
  // What is inside a Namespace or CRD cannot be written while that waits.
  for (const [key, { ref }] of byKey) {
    const gated = containersOf(ref)
      .map(keyOf)
      .filter((container) => linked.graph.has(container));
    if (gated.length > 0) linked.graph.set(key, [...new Set([...(linked.graph.get(key) ?? []), ...gated])]);
  }
  linked.problems.push(...cycles(linked.graph, byKey));
  return linked;
}

/** Gives the identities that a name may mean. With no namespace, that of the dependent comes first. */
export function finder(
  refs: readonly Ref[],
  catalog: Catalog,
): (dependency: Dependency, nearby: string) => string[] {
  const index = new Map<string, Set<string>>();
  const add = (text: string, ref: Ref): void =>
    void index.set(text, (index.get(text) ?? new Set()).add(keyOf(ref)));
  for (const ref of refs) {
    const { group, kind, namespace, name } = ref;
    add(namespace ? `${group}/namespaces/${namespace}/${kind}/${name}` : `${group}/${kind}/${name}`, ref);
    for (const word of kindSpellings(ref, catalog.find(group, kind)?.aliases)) {
      add(`${word} ${name}`, ref);
      add(`${word} ${namespace}/${name}`, ref);
    }
  }
  return ({ annotation, text }, nearby) => {
    const [kind = '', ...rest] = text.split('/');
    const [word, name] = [kind.toLowerCase(), rest.join('/')];
    const found =
      annotation === DEPENDS_ON
        ? (index.get(`${word} ${nearby}/${name}`) ?? index.get(`${word} ${name}`))
        : index.get(text);
    return [...(found ?? [])];
  };
}

/** An object that depends on a later wave closes a cycle too, since that wave waits for it. */
function cycles(graph: ReadonlyMap<string, string[]>, byKey: ReadonlyMap<string, Wanted>): string[] {
  const name = (key: string): string => describe(byKey.get(key)?.ref ?? { kind: '', name: key });
  const at = (key: string = ''): string => byKey.get(key)?.origin ?? '';
  const { cycle } = sortTopologically(graph);
  if (cycle) return [`${at(cycle[0])}: depends-on has a cycle: ${listSome(cycle.map(name), 20, ' → ')}`];
  const waves = wavesOf([...byKey.values()]);
  const wave = (key: string): number => waves.get(key) ?? 0;
  return [...graph].flatMap(([key, dependencies]) =>
    dependencies
      .filter((other) => wave(other) > wave(key))
      .map(
        (other) =>
          `${at(key)}: depends-on has a cycle: ${name(key)} → ${name(other)} → ${name(key)}, since wave ${wave(other)} waits for wave ${wave(key)}`,
      ),
  );
}
