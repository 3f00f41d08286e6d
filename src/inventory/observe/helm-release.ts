import { gunzipSync } from 'node:zlib';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { listAll } from '../../kube/reader.js';
import { CONFIG_MAPS, refTo, SECRETS, type Metadata, type Ref } from '../../kube/resource.js';
import { InputError } from '../../manifest/errors.js';
import { describe, isDnsLabel, isDnsSubdomain } from '../../manifest/identity.js';
import { normalize } from '../../manifest/normalize.js';
import { textAt, valueAt, type Manifest } from '../../manifest/object.js';
import { parseManifests } from '../../manifest/parse.js';

export const RELEASE_NAME = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
const MAX_UNZIPPED = 64 * 1024 * 1024;

export interface ReleaseId {
  namespace: string;
  name: string;
}

/** The Secret or ConfigMap that stores one revision of a release. */
export interface HelmRevision {
  ref: Ref;
  metadata: Metadata;
}

/** What a revision holds. Helm installs a chart's hooks and CRDs, and then does not track them. */
export interface ReleaseContents {
  members: Manifest[];
  /** As text: few callers need these, and CRDs may be large. */
  hooks: string[];
  crds: string[];
}

/** The release that an object's annotations name. Anyone may write them, and they end up in a URL. */
export function releaseNamedBy({ annotations = {} }: Metadata): ReleaseId | undefined {
  const { [RELEASE_NAME]: name = '', [RELEASE_NAMESPACE]: namespace = '' } = annotations;
  return isDnsSubdomain(name) && isDnsLabel(namespace) ? { namespace, name } : undefined;
}

/** Oldest first, from whichever storage driver has them. With no name, those of every release there. */
export async function helmRevisions(
  client: Client,
  namespace: string,
  name?: string,
): Promise<HelmRevision[]> {
  const labelSelector = name === undefined ? 'owner=helm' : `owner=helm,name=${name}`;
  const versionOf = ({ labels }: Metadata): number => Number(labels?.version);
  const isRevision = (metadata: Metadata): boolean =>
    metadata.name === `sh.helm.release.v1.${metadata.labels?.name ?? ''}.v${versionOf(metadata)}`;
  let refusal: Error | undefined;
  for (const endpoint of [SECRETS, CONFIG_MAPS]) {
    const query = { endpoint, namespace, labelSelector, depth: 'metadata' } as const;
    const stored = await listAll(client.reader, query).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      refusal ??= error;
      return [];
    });
    const revisions = stored
      .filter(({ metadata }) => isRevision(metadata))
      .sort((a, b) => versionOf(a.metadata) - versionOf(b.metadata))
      .map(({ metadata }) => ({ ref: refTo(endpoint, metadata.namespace ?? '', metadata.name), metadata }));
    if (revisions.length > 0) return revisions;
  }
  if (refusal) throw refusal;
  return [];
}

export const revisionStatus = (revision: HelmRevision | undefined): string =>
  revision?.metadata.labels?.status ?? 'unknown';

/** The last revision that was deployed, and the failed ones since, which may have made objects too. */
export function revisionsInForce(revisions: HelmRevision[]): HelmRevision[] {
  const statuses = revisions.map(revisionStatus);
  // A failed rollback leaves no revision deployed, and the one that runs superseded.
  const last = statuses.lastIndexOf(statuses.includes('deployed') ? 'deployed' : 'superseded');
  return revisions.slice(Math.max(last, 0));
}

export async function readRevisions(client: Client, revisions: HelmRevision[]): Promise<ReleaseContents> {
  const contents: ReleaseContents = { members: [], hooks: [], crds: [] };
  for (const { ref } of revisions) {
    const release = unpack(ref, valueAt(await client.reader.get(ref, 'whole'), 'data', 'release'));
    const items = (...path: string[]): unknown[] => [valueAt(release, ...path) ?? []].flat();
    contents.members.push(...parseManifests(textAt(release, 'manifest') ?? '', { source: ref.name }));
    contents.hooks.push(...items('hooks').flatMap((hook) => textAt(hook, 'manifest') ?? []));
    for (const file of items('chart', 'files')) {
      if (/^crds\/.*\.(ya?ml|json)$/.test(String(valueAt(file, 'name'))))
        contents.crds.push(unbase64(valueAt(file, 'data')).toString());
    }
  }
  return contents;
}

/** For stored manifests that are only a help: what cannot be read counts as none. */
export function readableManifests(texts: readonly string[]): Manifest[] {
  return texts.flatMap((text) => {
    try {
      return normalize(parseManifests(text)).map(({ manifest }) => manifest);
    } catch (error) {
      if (error instanceof InputError) return [];
      throw error;
    }
  });
}

const unbase64 = (text: unknown): Buffer => Buffer.from(String(text), 'base64');

function unpack(ref: Ref, data: unknown): unknown {
  try {
    const zipped = unbase64(ref.kind === 'Secret' ? unbase64(data) : data);
    return JSON.parse(gunzipSync(zipped, { maxOutputLength: MAX_UNZIPPED }).toString());
  } catch {
    // JSON.parse quotes the text, which holds the release's values and Secrets.
    throw new InputError(`${describe(ref)} cannot be read as a record: it holds no Helm release`);
  }
}
