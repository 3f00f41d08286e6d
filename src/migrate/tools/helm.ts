import { gunzipSync } from 'node:zlib';
import { hasCode } from '../../kube/errors.js';
import { listAll } from '../../kube/reader.js';
import { CONFIG_MAPS, refTo, SECRETS, type Metadata } from '../../kube/resource.js';
import type { Api } from '../../kube/read-many.js';
import { InputError } from '../../manifest/errors.js';
import { parseManifests } from '../../manifest/parse.js';
import { candidateOf, type Candidate, type Live } from '../candidate.js';
import { NoRecordError, placeOf, readRecord, textAt, unreadable, type Place, type Tool } from '../tool.js';

const MAX_UNZIPPED = 64 * 1024 * 1024;

export const helm: Tool = async (api, name, defaultNamespace) => {
  const place = placeOf(name, defaultNamespace);
  const release = `${place.namespace}/${place.name}`;
  const marked = ({ annotations = {} }: Metadata): boolean =>
    annotations['meta.helm.sh/release-name'] === place.name &&
    annotations['meta.helm.sh/release-namespace'] === place.namespace;

  const records = await revisionsOf(api, place);
  if (records.length === 0) throw new NoRecordError(`Helm release ${release}`, marked);
  const candidates: Candidate[] = [];
  const current = inForce(records, release);
  for (const revision of current) {
    const stored = await readRecord(api, revision.ref, revision.ref);
    const text = manifestOf(revision, textAt(stored?.object, 'data', 'release') ?? '');
    for (const manifest of parseManifests(text, { source: revision.ref.name }))
      candidates.push(candidateOf(manifest, place.namespace));
  }
  // The deployed revision goes last: a run that resumes finds the members by it.
  const objects = [...records.slice(0, -current.length), ...current.toReversed()];
  return {
    candidates,
    records,
    disown: ({ metadata }) =>
      marked(metadata) ? undefined : `its meta.helm.sh annotations do not name the release ${release}`,
    retirement: () => [
      { type: 'delete', objects, why: 'not "helm uninstall", which would delete the objects' },
    ],
  };
};

/** Oldest first, from whichever storage driver has them. */
async function revisionsOf({ client }: Api, { namespace, name }: Place): Promise<Live[]> {
  const labelSelector = `owner=helm,name=${name}`;
  let refusal: Error | undefined;
  for (const endpoint of [SECRETS, CONFIG_MAPS]) {
    const stored = await listAll(client.reader, {
      endpoint,
      namespace,
      labelSelector,
      depth: 'metadata',
    }).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      refusal ??= error;
      return [];
    });
    const revisions = stored
      .filter(({ metadata }) => metadata.name === `sh.helm.release.v1.${name}.v${versionOf(metadata)}`)
      .sort((a, b) => versionOf(a.metadata) - versionOf(b.metadata))
      .map(({ metadata }) => ({ ref: refTo(endpoint, namespace, metadata.name), metadata }));
    if (revisions.length > 0) return revisions;
  }
  if (refusal) throw refusal;
  return [];
}

const versionOf = ({ labels }: Metadata): number => Number(labels?.version);
const statusOf = ({ metadata }: Live): string => metadata.labels?.status ?? 'unknown';

/** The last revision that was deployed, and the failed ones since, which may have made objects too. */
export function inForce(revisions: Live[], release: string): Live[] {
  const statuses = revisions.map(statusOf);
  // A failed rollback leaves no revision deployed, and the one that runs superseded.
  const last = statuses.lastIndexOf(statuses.includes('deployed') ? 'deployed' : 'superseded');
  const since = revisions.slice(Math.max(last, 0));
  const status = statuses.at(-1) ?? 'unknown';
  if (status.startsWith('pending')) {
    throw new InputError(
      `the Helm release ${release} is ${status}: let Helm finish, or end it with "helm rollback"`,
    );
  }
  if (status.startsWith('uninstall')) {
    throw new InputError(`the Helm release ${release} is ${status}: adopt what is left of it with -f or -l`);
  }
  return since;
}

function manifestOf(revision: Live, data: string): string {
  const unbase64 = (text: string): Buffer => Buffer.from(text, 'base64');
  try {
    const zipped = unbase64(revision.ref.kind === 'Secret' ? unbase64(data).toString() : data);
    const release: unknown = JSON.parse(gunzipSync(zipped, { maxOutputLength: MAX_UNZIPPED }).toString());
    return textAt(release, 'manifest') ?? '';
  } catch {
    // JSON.parse quotes the text, which holds the release's values and Secrets.
    throw unreadable(revision, 'it holds no Helm release');
  }
}
