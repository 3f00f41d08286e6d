// Answers a render's questions from a list of objects.
import { definedBy } from '../inventory/execute/resolve.js';
import { builtInKinds, knownKind, type KnownKind } from '../kube/built-in-kinds.js';
import { Catalog } from '../kube/discovery.js';
import { InputError } from '../manifest/errors.js';
import { splitApiVersion } from '../manifest/identity.js';
import { normalize } from '../manifest/normalize.js';
import { itemsAt, valueAt, type Manifest, type ObjectInput } from '../manifest/object.js';

/** The built-in kinds, those of the CRDs among the objects, and their own, which count as namespaced. */
export function catalogFor(objects: readonly Manifest[]): Catalog {
  const defined = objects.flatMap((crd) =>
    definedBy(crd).map((served) => {
      const shortNames = itemsAt(crd, 'spec', 'names', 'shortNames').map(String);
      return { ...served, aliases: shortNames };
    }),
  );
  const known: KnownKind[] = [...builtInKinds(), ...defined];
  const others = [
    ...new Map(objects.map((object) => [`${object.apiVersion} ${object.kind}`, object])).values(),
  ];
  const guessed = others.map(({ apiVersion, kind }) => {
    const { group, version } = splitApiVersion(apiVersion);
    const same = known.find((one) => one.group === group && one.kind === kind);
    return same ? { ...same, version } : knownKind(apiVersion, kind, true);
  });
  return new Catalog(
    [...known, ...guessed].map(({ group, version, kind, plural, namespaced, aliases }) => {
      const scope = namespaced ? 'Namespaced' : 'Cluster';
      const resources = [{ resource: plural, responseKind: { kind }, scope, shortNames: aliases }];
      return { metadata: { name: group }, versions: [{ version, resources }] };
    }),
  );
}

export class GivenObjects {
  readonly objects: Manifest[];
  readonly catalog: Catalog;

  /** `home` is the namespace of those that name none. */
  constructor(inputs: readonly ObjectInput[], home: string) {
    const stored = inputs.flatMap((input) => {
      // What `normalize` leaves out, such as the status, is what a render may want to read.
      const whole = JSON.parse(JSON.stringify(input)) as Manifest;
      return normalize([input]).map(({ manifest }) =>
        whole.kind === manifest.kind
          ? {
              ...manifest,
              metadata: { ...whole.metadata },
              ...('status' in whole && { status: whole.status }),
            }
          : manifest,
      );
    });
    this.catalog = catalogFor(stored);
    this.objects = stored.map((object) =>
      this.isNamespaced(object) ? { ...object, metadata: { namespace: home, ...object.metadata } } : object,
    );
  }

  /** The namespace `''` means all. */
  list(query: { apiVersion: string; kind: string; namespace: string; selector?: string }): Manifest[] {
    const { group } = splitApiVersion(query.apiVersion);
    const namespace = this.isNamespaced(query) ? query.namespace : '';
    const matches = selectorOf(query.selector ?? '');
    return this.objects.filter(
      ({ apiVersion, kind, metadata }) =>
        kind === query.kind &&
        splitApiVersion(apiVersion).group === group &&
        (namespace === '' || metadata.namespace === namespace) &&
        matches(metadata.labels),
    );
  }

  private isNamespaced({ apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
    return this.catalog.find(splitApiVersion(apiVersion).group, kind)?.namespaced ?? true;
  }
}

const TERM =
  /^\s*(?:(!?)\s*([\w./-]+)|([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]*)\)))\s*$/;

function selectorOf(selector: string): (labels: unknown) => boolean {
  const terms = selector.trim() === '' ? [] : selector.split(/,(?![^(]*\))/);
  const tests = terms.map((term) => {
    const parts = TERM.exec(term);
    if (!parts) throw new InputError(`${JSON.stringify(selector)} is not a label selector`);
    const [, not, bare, key = '', comparison, value, membership, set] = parts;
    const values: unknown[] = set?.split(',').map((one) => one.trim()) ?? [value];
    const negated = not === '!' || comparison === '!=' || membership === 'notin';
    return (labels: unknown): boolean =>
      negated !== (bare ? valueAt(labels, bare) !== undefined : values.includes(valueAt(labels, key)));
  });
  return (labels) => tests.every((test) => test(labels));
}
