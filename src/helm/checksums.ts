import { valueAt, type Manifest } from '../manifest/object.js';

/** Charts restart pods with an annotation such as `checksum/secret`, against which a guess at the Secret can be tested. */
export function secretChecksumsOf(objects: readonly Manifest[]): string[] {
  return objects
    .flatMap((object) => Object.entries(valueAt(object, 'spec', 'template', 'metadata', 'annotations') ?? {}))
    .filter(
      ([key, value]) => /secret|password|credential|token/i.test(key) && /^[\da-f]{32,}$/.test(String(value)),
    )
    .map(([, value]) => String(value));
}
