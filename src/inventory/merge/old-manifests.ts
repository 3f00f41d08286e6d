import { isRefusal } from '../../kube/errors.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { LAST_APPLIED } from '../../manifest/annotations.js';
import { InputError } from '../../manifest/errors.js';
import { apiVersionOf } from '../../manifest/identity.js';
import { normalize } from '../../manifest/normalize.js';
import type { Manifest } from '../../manifest/object.js';
import type { Run } from '../run/run.js';
import {
  helmRevisions,
  readableManifests,
  readRevisions,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
  releaseNamedBy,
  revisionsInForce,
  type ReleaseId,
} from '../observe/helm-release.js';
import { oncePerRun } from './once-per-run.js';

const cached = oncePerRun<Manifest[]>();

/** The manifests of an object that kubectl and Helm have stored, and the Helm release that still lists it. */
export async function storedManifests(
  run: Run,
  ref: Ref,
  { metadata }: Stored,
): Promise<{ manifests: Manifest[]; release?: ReleaseId }> {
  const release = releaseNamedBy(metadata);
  const describing = (manifests: Manifest[], namespace: string): Manifest[] =>
    manifests
      .filter(({ kind, metadata }) => kind === ref.kind && metadata.name === ref.name)
      .filter(({ metadata }) => !ref.namespace || (metadata.namespace || namespace) === ref.namespace);

  const text = metadata.annotations?.[LAST_APPLIED] ?? '';
  const applied = describing(readableManifests([text]), ref.namespace);
  const installed = release ? describing(await membersOf(run, release), release.namespace) : [];
  if (!release || installed.length === 0) return { manifests: applied };
  // Helm adds these to each manifest as it sends it.
  const annotations = { [RELEASE_NAME]: release.name, [RELEASE_NAMESPACE]: release.namespace };
  const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
  const marks = {
    apiVersion: apiVersionOf(ref),
    kind: ref.kind,
    metadata: { name: ref.name, annotations, labels },
  };
  return { manifests: [...applied, ...installed, marks], release };
}

function membersOf({ api: { client } }: Run, { namespace, name }: ReleaseId): Promise<Manifest[]> {
  return cached(client, `${namespace}/${name}`, async () => {
    try {
      const revisions = revisionsInForce(await helmRevisions(client, namespace, name));
      return normalize((await readRevisions(client, revisions)).members).map(({ manifest }) => manifest);
    } catch (error) {
      // With no proof Helm keeps its fields, and a warning names them.
      if (error instanceof InputError || (isRefusal(error) && error.code < 429)) return [];
      throw error;
    }
  });
}
