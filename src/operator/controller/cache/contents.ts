import { LRUCache } from 'lru-cache';
import type { Metadata, Ref, Stored } from '../../../kube/resource.js';
import { apiVersionOf, keyOf, type Identity } from '../../../manifest/identity.js';
import { fromJson, toJson } from '../../../manifest/json.js';
import { withReader } from './store.js';

interface Content {
  resourceVersion: string;
  /** Of the API that gave it. */
  version: string;
  json: string;
  /** The impersonated accounts that have read this very version. */
  readers: readonly string[] | undefined;
}

/** In characters. */
const MOST_KEPT = 64 * 1024 * 1024;

/** What a metadata watch does not show: whole objects, each good for the one version at which it was read. */
export class Contents {
  private readonly all = new LRUCache<string, Content>({
    maxSize: MOST_KEPT,
    sizeCalculation: ({ json }) => json.length,
  });

  get(ref: Ref, resourceVersion: string, account: string | undefined): Stored | undefined {
    const content = this.at(ref, resourceVersion);
    const mayRead = account === undefined || content?.readers?.includes(account);
    return content && mayRead ? (fromJson(content.json) as Stored) : undefined;
  }

  set(ref: Ref, object: Stored, account: string | undefined): void {
    const { resourceVersion } = object.metadata;
    const readers = withReader(this.at(ref, resourceVersion)?.readers, account);
    // The items of a built-in kind's list do not say what they are.
    const json = toJson(object.kind ? object : { kind: ref.kind, apiVersion: apiVersionOf(ref), ...object });
    this.all.set(keyOf(ref), { resourceVersion, version: ref.version, json, readers });
  }

  /** For a write that has changed nothing outside the metadata. */
  carryOver(object: Identity, from: string, metadata: Metadata): void {
    const content = this.all.get(keyOf(object));
    if (content?.resourceVersion !== from) return;
    const json = toJson({ ...(fromJson(content.json) as Stored), metadata });
    this.all.set(keyOf(object), { ...content, resourceVersion: metadata.resourceVersion, json });
  }

  delete(object: Identity): void {
    this.all.delete(keyOf(object));
  }

  private at(ref: Ref, resourceVersion: string): Content | undefined {
    const content = this.all.get(keyOf(ref));
    return content?.resourceVersion === resourceVersion && content.version === ref.version
      ? content
      : undefined;
  }
}
