import { HELM_HOOK, SHARED } from '../manifest/annotations.js';
import { textAt, type Manifest } from '../manifest/object.js';

/** The objects of one file that helm wrote. The path starts with the chart's name. */
export interface RenderedFile {
  path: string;
  objects: Manifest[];
}

/** The members and hooks of a release. `crds` are those of them that come from a `crds/` folder. */
export function releaseObjects(files: readonly RenderedFile[]): { objects: Manifest[]; crds: Manifest[] } {
  // Helm installs a chart's CRDs before those of its dependencies, and skips one that exists by then.
  const crds = new Map<string, Manifest>();
  const depth = ({ path }: RenderedFile): number => path.split('/charts/').length;
  for (const file of files.filter(isInCrds).sort((a, b) => depth(a) - depth(b))) {
    for (const object of file.objects) {
      const { namespace = '', name, annotations } = object.metadata;
      const key = `${object.kind}/${namespace}/${name}`;
      if (!crds.has(key)) crds.set(key, object);
      object.metadata.annotations = { [SHARED]: 'true', ...annotations };
    }
  }
  const templated = files.flatMap((file) => (isInCrds(file) ? [] : file.objects));
  return {
    objects: [...crds.values(), ...templated.filter((object) => !isOnlyTest(object))],
    crds: [...crds.values()],
  };
}

const isInCrds = ({ path }: RenderedFile): boolean => /^[^/]+(\/charts\/[^/]+)*\/crds\//.test(path);

/** helm's `--skip-tests` would also drop a hook that has other events beside `test`. */
function isOnlyTest(object: Manifest): boolean {
  const events = textAt(object, 'metadata', 'annotations', HELM_HOOK)?.split(',');
  return events?.every((event) => /^test(-success)?$/i.test(event.trim())) ?? false;
}
