import {
  helmRevisions,
  readableManifests,
  readRevisions,
  releaseNamedBy,
  revisionsInForce,
  revisionStatus,
  type HelmRevision,
  type ReleaseContents,
} from '../../inventory/observe/helm-release.js';
import { hookOf } from '../../inventory/member/hooks.js';
import { markedBy } from '../../inventory/member/mark.js';
import type { Api } from '../../kube/read-many.js';
import type { Metadata } from '../../kube/resource.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { textAt, type Manifest } from '../../manifest/object.js';
import { candidateOf } from '../candidate.js';
import { NoRecordError, recordNameOf, type LegacyRecord, type RecordReader } from '../legacy-record.js';
import { readCandidates } from '../read-candidates.js';

const POLICY = 'helm.sh/resource-policy';

export const helm: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  const release = `${place.namespace}/${place.name}`;
  const marked = (metadata: Metadata): boolean => {
    const named = releaseNamedBy(metadata);
    return named?.name === place.name && named.namespace === place.namespace;
  };

  const records = await helmRevisions(api.client, place.namespace, place.name);
  if (records.length === 0) throw new NoRecordError(`Helm release ${release}`, marked);
  const current = inForce(records, release);
  const contents = await readRevisions(api.client, current);
  // `helm uninstall` runs the hooks of the last revision, also of one that failed.
  const latest = current.length > 1 ? await readRevisions(api.client, current.slice(-1)) : contents;
  // The deployed revision goes last: a run that resumes finds the members by it.
  const objects = [...records.slice(0, -current.length), ...current.toReversed()];
  return {
    candidates: contents.members.map((manifest) => candidateOf(manifest, place.namespace)),
    records,
    forbids: keptByManifest(contents.members, place.namespace),
    ...deleteHooksOf(latest, place.namespace),
    unlisted: await outsideRelease(api, contents, place.namespace),
    whyNotMember: ({ metadata }) =>
      marked(metadata) ? undefined : `its meta.helm.sh annotations do not name the release ${release}`,
    retirement: () => [
      { type: 'delete', objects, why: 'not "helm uninstall", which would delete the objects' },
    ],
  };
};

/** The revisions whose objects may exist. A release that Helm is working on, or has removed, is refused. */
export function inForce(revisions: HelmRevision[], release: string): HelmRevision[] {
  const status = revisionStatus(revisions.at(-1));
  if (status.startsWith('pending')) {
    throw new InputError(
      `the Helm release ${release} is ${status}: let Helm finish, or end it with "helm rollback", which may restart pods`,
    );
  }
  if (status.startsWith('uninstall')) {
    throw new InputError(`the Helm release ${release} is ${status}: adopt what is left of it with -f or -l`);
  }
  return revisionsInForce(revisions);
}

/** `helm uninstall` reads the policy in the stored manifest, whatever the live object says. */
function keptByManifest(members: readonly Manifest[], namespace: string): LegacyRecord['forbids'] {
  const kept = new Set<string>();
  for (const manifest of members) {
    const named = candidateOf(manifest, namespace);
    const keeps = /^\s*keep\s*$/i.test(textAt(manifest, 'metadata', 'annotations', POLICY) ?? '');
    // A manifest does not say whether its kind has namespaces.
    for (const key of [keyOf(named), keyOf({ ...named, namespace: '' })])
      if (keeps) kept.add(key);
      else kept.delete(key);
  }
  return ({ ref }) => (kept.has(keyOf(ref)) ? { delete: `${POLICY}: keep in the release's manifest` } : {});
}

function deleteHooksOf(
  { hooks }: ReleaseContents,
  namespace: string,
): Pick<LegacyRecord, 'deleteHooks' | 'notCarried'> {
  const runsOnDelete = ({ metadata }: Manifest): boolean =>
    hookOf(metadata.annotations)?.events.some((event) => event.endsWith('-delete')) ?? false;
  const read = hooks
    .filter((text) => /(pre|post)-delete/i.test(text))
    .map((text) => readableManifests([text]));
  return {
    deleteHooks: { manifests: read.flat().filter(runsOnDelete), namespace },
    notCarried: read.some((manifests) => manifests.length === 0)
      ? [
          'a delete hook of the release is not carried over, since it is no valid manifest: see "helm get hooks"',
        ]
      : [],
  };
}

/** They are not adopted unasked: a plain `helm template` leaves out the CRDs, so the next apply would prune them. */
async function outsideRelease(
  api: Api,
  { hooks, crds }: ReleaseContents,
  namespace: string,
): Promise<LegacyRecord['unlisted']> {
  const named = readableManifests([...hooks, ...crds]).filter(({ metadata }) => metadata.name);
  const reads = await readCandidates(
    api,
    named.map((manifest) => candidateOf(manifest, namespace)),
  );
  return {
    what: "Helm does not track a chart's hooks or its crds/ folder",
    refs: reads.flatMap((read) =>
      read.state === 'live' && !markedBy(read.ref, read.metadata) ? [read.ref] : [],
    ),
    caution: 'Then apply with --chart, or with "helm template --include-crds", or the next apply prunes them',
  };
}
