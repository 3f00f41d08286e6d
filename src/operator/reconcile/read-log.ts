import type { Reader } from '../../kube/reader.js';
import type { Metadata } from '../../kube/resource.js';
import { keyOf, type Identity } from '../../manifest/identity.js';
import { revisionOf, type Revision } from './revision.js';

/** What one step first saw of each object. A watch event that shows anything else is news to that step. */
export class ReadLog {
  private readonly seen = new Map<string, Metadata | undefined>();

  /** For `Scope.wrapReader`. */
  readonly wrap = (live: Reader): Reader => {
    const note = (identity: Identity, metadata: Metadata | undefined): void => {
      const key = keyOf(identity);
      if (!this.seen.has(key)) this.seen.set(key, metadata);
    };
    return {
      async get(ref, depth) {
        const object = await live.get(ref, depth);
        note(ref, object?.metadata);
        return object;
      },
      async *pages(query) {
        const { group, kind } = query.endpoint;
        for await (const page of live.pages(query)) {
          for (const { metadata } of page.items)
            note({ group, kind, namespace: metadata.namespace ?? '', name: metadata.name }, metadata);
          yield page;
        }
      },
    };
  };

  metadataOf(identity: Identity): Metadata | undefined {
    return this.seen.get(keyOf(identity));
  }

  /** Undefined if the step did not read it. */
  revisionOf(identity: Identity): Revision | undefined {
    return this.seen.has(keyOf(identity)) ? revisionOf(this.metadataOf(identity)) : undefined;
  }
}
