import type { Resource } from '../../../kube/discovery.js';
import { isStale } from '../../../kube/errors.js';
import { readMany, type Api } from '../../../kube/read-many.js';
import { refTo, type Ref, type Stored } from '../../../kube/resource.js';
import { retryOnConflict } from '../../../kube/retry.js';
import { served } from '../../../kube/watch.js';
import { mergePatch } from '../../../kube/write.js';
import { keyOf, splitApiVersion } from '../../../manifest/identity.js';
import type { OwnerId } from './id.js';

interface OwnerPatch {
  metadata?: object;
  status?: object;
}

/** Reads and writes the owner of one step, and holds its latest version. */
export class OwnerHandle {
  readonly ref: Ref;

  private constructor(
    readonly id: OwnerId,
    readonly resource: Resource,
    private latest: Stored | undefined,
  ) {
    this.ref = refTo(resource, resource.namespaced ? (id.namespace ?? '') : '', id.name);
  }

  /** Reads the owner, unless a version of it is given. */
  static async open(api: Api, id: OwnerId, known?: Stored): Promise<OwnerHandle> {
    const resource = await served(api, { ...splitApiVersion(id.apiVersion), kind: id.kind });
    const handle = new OwnerHandle(id, resource, known);
    if (!known) await handle.refresh(api);
    return handle;
  }

  /** Undefined once the owner is gone, even if another object has its name. */
  get current(): Stored | undefined {
    return this.latest;
  }

  /** It exists, and is not being deleted. */
  get alive(): boolean {
    return this.latest !== undefined && !this.latest.metadata.deletionTimestamp;
  }

  get finalizers(): readonly string[] {
    return this.latest?.metadata.finalizers ?? [];
  }

  async refresh(api: Api): Promise<void> {
    const read = (await readMany(api, [this.ref], 'whole', (object) => object)).get(keyOf(this.ref));
    if (read?.state === 'unknown') throw read.error;
    const object = read?.state === 'live' ? read.object : undefined;
    this.latest = object?.metadata.uid === this.id.uid ? object : undefined;
  }

  /** A merge patch replaces whole lists, so it is made for one version of the owner, and again after a conflict. */
  patch(api: Api, change: (owner: Stored) => OwnerPatch | undefined, subresource?: 'status'): Promise<void> {
    return retryOnConflict(this.ref.name, async () => {
      const { latest } = this;
      const patch = latest && change(latest);
      if (!patch) return;
      const metadata = { ...patch.metadata, resourceVersion: latest.metadata.resourceVersion };
      try {
        const options = { subresource, depth: 'whole' } as const;
        this.latest = await mergePatch(api.client, this.ref, { ...patch, metadata }, options);
      } catch (error) {
        if (isStale(error, this.ref.name)) await this.refresh(api);
        throw error;
      }
    });
  }
}
