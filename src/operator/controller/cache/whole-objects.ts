import { LRUCache } from 'lru-cache';
import type { Metadata, Ref, Stored } from '../../../kube/resource.js';
import { apiVersionOf, keyOf, type Identity } from '../../../manifest/identity.js';
import { fromJson, toJson } from '../../../manifest/json.js';
import { withReader } from './store.js';

interface WholeObject {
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
export class WholeObjects {
  private readonly all = new LRUCache<string, WholeObject>({
    maxSize: MOST_KEPT,
    sizeCalculation: ({ json }) => json.length,
  });

  get(ref: Ref, resourceVersion: string, account: string | undefined): Stored | undefined {
    const whole = this.at(ref, resourceVersion);
    const mayRead = account === undefined || whole?.readers?.includes(account);
    return whole && mayRead ? (fromJson(whole.json) as Stored) : undefined;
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
    const whole = this.all.get(keyOf(object));
    if (whole?.resourceVersion !== from) return;
    const json = toJson({ ...(fromJson(whole.json) as Stored), metadata });
    this.all.set(keyOf(object), { ...whole, resourceVersion: metadata.resourceVersion, json });
  }

  delete(object: Identity): void {
    this.all.delete(keyOf(object));
  }

  private at(ref: Ref, resourceVersion: string): WholeObject | undefined {
    const whole = this.all.get(keyOf(ref));
    return whole?.resourceVersion === resourceVersion && whole.version === ref.version ? whole : undefined;
  }
}
