import { createHash } from 'node:crypto';
import type { Client } from '../kube/client.js';
import type { Resource } from '../kube/discovery.js';
import { hasCode, isAbsent } from '../kube/errors.js';
import { objectPath, refTo, type Ref, type Stored } from '../kube/resource.js';
import { readMany, type Api } from '../kube/read-many.js';
import { served } from '../kube/watch.js';
import { FIELD_MANAGER } from '../kube/write.js';
import type { LedgerOwner as OwnerId } from '../ledger/format.js';
import { InputError } from '../manifest/errors.js';
import { keyOf, splitApiVersion } from '../manifest/identity.js';
import { valueAt } from '../manifest/object.js';

export function identify(owner: unknown): OwnerId {
  const text = (...path: string[]): string => {
    const value = valueAt(owner, ...path);
    if (typeof value === 'string' && value !== '') return value;
    throw new InputError(`the owner has no ${path.join('.')}`);
  };
  const namespace = valueAt(owner, 'metadata', 'namespace') ? text('metadata', 'namespace') : undefined;
  const [name, uid] = [text('metadata', 'name'), text('metadata', 'uid')];
  return { apiVersion: text('apiVersion'), kind: text('kind'), ...(namespace && { namespace }), name, uid };
}

/** The words are for people. The UID alone tells two owners apart. */
export function inventoryName({ kind, namespace, name, uid }: OwnerId): string {
  const words = `${kind} ${namespace ?? ''} ${name}`.slice(0, 180).toLowerCase();
  return [...(words.match(/[a-z0-9]+/g) ?? []), uidSuffix(uid)].join('-');
}

/** An aggregated API may give UIDs of any shape. */
export function uidSuffix(uid: string): string {
  const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(uid);
  return uuid ? uid : createHash('sha256').update(uid).digest('hex').slice(0, 36);
}

/** The live owner of one step. */
export class Subject {
  /** Undefined once the owner is gone, even if another object has its name. */
  current: Stored | undefined;
  readonly ref: Ref;

  private constructor(
    readonly id: OwnerId,
    readonly resource: Resource,
  ) {
    this.ref = refTo(resource, resource.namespaced ? (id.namespace ?? '') : '', id.name);
  }

  static async read(api: Api, id: OwnerId): Promise<Subject> {
    const subject = new Subject(id, await served(api, { ...splitApiVersion(id.apiVersion), kind: id.kind }));
    await subject.refresh(api);
    return subject;
  }

  /** It exists, and is not being deleted. */
  get alive(): boolean {
    return this.current !== undefined && !this.current.metadata.deletionTimestamp;
  }

  async refresh(api: Api): Promise<void> {
    const read = (await readMany(api, [this.ref], 'whole', (object) => object)).get(keyOf(this.ref));
    if (read?.state === 'unknown') throw read.error;
    const object = read?.state === 'live' ? read.object : undefined;
    this.current = object?.metadata.uid === this.id.uid ? object : undefined;
  }

  /** A merge patch replaces whole lists, so it is made for one version of the owner, and again after a conflict. */
  async patch(api: Api, change: (owner: Stored) => Patch | undefined, subresource = ''): Promise<void> {
    while (this.current) {
      const patch = change(this.current);
      if (!patch) return;
      try {
        this.current = await this.send(api.client, patch, this.current, subresource);
        return;
      } catch (error) {
        if (!hasCode(error, 409) && !isAbsent(error, this.ref.name)) throw error;
        const { resourceVersion } = this.current.metadata;
        await this.refresh(api);
        if (this.isAt(resourceVersion)) throw error;
      }
    }
  }

  private isAt(resourceVersion: string): boolean {
    return this.current?.metadata.resourceVersion === resourceVersion;
  }

  private send(client: Client, patch: Patch, base: Stored, subresource: string): Promise<Stored> {
    return client.request({
      method: 'PATCH',
      path: objectPath(this.ref) + subresource,
      query: { fieldManager: FIELD_MANAGER },
      contentType: 'application/merge-patch+json',
      body: { ...patch, metadata: { ...patch.metadata, resourceVersion: base.metadata.resourceVersion } },
    });
  }
}

interface Patch {
  metadata?: object;
  status?: object;
}
