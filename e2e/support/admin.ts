import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { eventually } from './eventually.js';
import { upstreamOf } from './upstream.js';

export type Json = ReturnType<typeof JSON.parse>;

/** A manifest, a live object, or a ledger entry as the command prints it. */
export type Ref = { apiVersion: string; kind: string } & (
  { metadata: { name: string; namespace?: string } } | { name: string; namespace?: string }
);

export const unique = (prefix: string) => `${prefix}-${randomBytes(4).toString('hex')}`;

const metadataOf = (ref: Ref) => ('metadata' in ref ? ref.metadata : ref);

/** A client that shares no code with the product, so that it can judge it. */
export class Admin {
  #upstream;
  #resources = new Map<string, { name: string; namespaced: boolean }>();

  constructor(kubeConfig: KubeConfig) {
    this.#upstream = upstreamOf(kubeConfig);
  }

  /** Resolves whatever the status. */
  async request(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const { server, agent, headers: credentials } = await this.#upstream;
    const payload = body === undefined ? '' : JSON.stringify(body);
    const described = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { method, agent, headers: { ...credentials, ...described, ...headers } };
      request(server + path, options, resolve)
        .on('error', reject)
        .end(payload);
    });
    const reply = await text(response);
    const isJson = response.headers['content-type']?.includes('json');
    return { status: response.statusCode!, body: (isJson ? JSON.parse(reply) : reply) as Json };
  }

  async #send(...args: Parameters<Admin['request']>): Promise<Json> {
    const { status, body } = await this.request(...args);
    if (status < 300) return body;
    throw Object.assign(new Error(`${args[0]} ${args[1]}: ${status} ${body.message ?? body}`), { status });
  }

  async #collection(apiVersion: string, kind: string, namespace?: string) {
    const base = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    if (!this.#resources.has(`${base} ${kind}`)) {
      for (const resource of (await this.#send('GET', base)).resources) {
        if (!resource.name.includes('/')) this.#resources.set(`${base} ${resource.kind}`, resource);
      }
    }
    const resource = this.#resources.get(`${base} ${kind}`);
    if (!resource) throw Object.assign(new Error(`${apiVersion} has no kind ${kind}`), { status: 404 });
    return `${base}${resource.namespaced && namespace ? `/namespaces/${namespace}` : ''}/${resource.name}`;
  }

  async path(ref: Ref) {
    const { name, namespace } = metadataOf(ref);
    return `${await this.#collection(ref.apiVersion, ref.kind, namespace)}/${encodeURIComponent(name)}`;
  }

  /** `undefined` when the object, or its kind, is absent. */
  async get(ref: Ref): Promise<Json> {
    try {
      return await this.#send('GET', await this.path(ref));
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }

  async uid(ref: Ref): Promise<string | undefined> {
    return (await this.get(ref))?.metadata.uid;
  }

  async list(apiVersion: string, kind: string, namespace?: string, labelSelector = ''): Promise<Json[]> {
    const path = await this.#collection(apiVersion, kind, namespace);
    const { items } = await this.#send('GET', `${path}?${new URLSearchParams({ labelSelector })}`);
    return items.map((item: Json) => ({ apiVersion, kind, ...item }));
  }

  /** The metadata of all objects of the same kind and namespace as this one. */
  async listMetadata(like: Ref): Promise<Json[]> {
    const path = await this.#collection(like.apiVersion, like.kind, metadataOf(like).namespace);
    const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
    return (await this.#send('GET', path, undefined, { accept })).items ?? [];
  }

  /** A CRD is awaited until its kind is served. */
  async create(object: Json) {
    const path = await this.#collection(object.apiVersion, object.kind, object.metadata.namespace);
    const created = await this.#send('POST', `${path}?fieldManager=by-hand`, object);
    if (object.kind === 'CustomResourceDefinition') {
      const { group, versions, names } = object.spec;
      const served = versions.filter((version: Json) => version.served);
      for (const { name } of served) await eventually(() => this.list(`${group}/${name}`, names.kind));
    }
    return created;
  }

  /** A merge patch, or a JSON patch when given an array. */
  async patch(ref: Ref, patch: object, subresource?: 'status' | 'scale') {
    const path = `${await this.path(ref)}${subresource ? `/${subresource}` : ''}?fieldManager=by-hand`;
    const type = `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json`;
    return this.#send('PATCH', path, patch, { 'content-type': type });
  }

  async apply(object: Json, manager = 'by-hand') {
    const path = `${await this.path(object)}?fieldManager=${manager}&force=true`;
    return this.#send('PATCH', path, object, { 'content-type': 'application/apply-patch+yaml' });
  }

  /** Does not wait: see `gone`. */
  async delete(ref: Ref) {
    return this.#send('DELETE', await this.path(ref), { propagationPolicy: 'Background' });
  }

  async gone(ref: Ref) {
    await eventually(async () => (await this.get(ref)) === undefined);
  }

  /** Creates a namespace and gives its unique name. */
  async namespace(prefix = 'test') {
    const name = unique(prefix);
    await this.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    return name;
  }
}
