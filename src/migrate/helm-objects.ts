import {
  helmRevisions,
  readableManifests,
  readRevisions,
  releaseNamedBy,
  revisionsInForce,
  revisionStatus,
  type ReleaseId,
} from '../inventory/observe/helm-release.js';
import type { Client } from '../kube/client.js';
import { isRefusal } from '../kube/errors.js';
import { InputError } from '../manifest/errors.js';
import type { LiveObject } from './candidate.js';

const isHook = ({ metadata }: LiveObject): boolean => metadata.annotations?.['helm.sh/hook'] !== undefined;

/**
 * Gives a way to tell which Helm release holds each of the objects. Helm's annotations outlive a release, so
 * they count only while it exists, or where the caller may not look. A hook has none, and is found in its release.
 */
export async function helmReleasesOf(
  client: Client,
  objects: readonly LiveObject[],
): Promise<(object: LiveObject) => ReleaseId | undefined> {
  const withHooks = new Set(objects.filter(isHook).map(({ ref }) => ref.namespace));
  // A cluster-scoped hook may be of a release in any namespace.
  const searched = [
    ...withHooks,
    ...objects.flatMap(({ metadata }) => releaseNamedBy(metadata)?.namespace ?? []),
  ];
  const [installed, unreadable] = [new Set<string>(), new Set<string>()];
  const hooks = new Map<string, ReleaseId>();

  const readNamespace = async (where: string): Promise<void> => {
    const revisions = await helmRevisions(client, where);
    const releases = new Map<string, typeof revisions>();
    for (const revision of revisions) {
      const id = `${revision.ref.namespace}/${revision.metadata.labels?.name ?? ''}`;
      releases.set(id, [...(releases.get(id) ?? []), revision]);
    }
    for (const [id, own] of releases) {
      if (revisionStatus(own.at(-1)) === 'uninstalled') continue;
      installed.add(id);
      if (!withHooks.has(where)) continue;
      const [namespace = '', name = ''] = id.split('/');
      const contents = await readRevisions(client, revisionsInForce(own));
      for (const { kind, metadata } of readableManifests(contents.hooks)) {
        for (const scope of ['', metadata.namespace ?? namespace])
          hooks.set(`${kind}/${scope}/${metadata.name}`, { namespace, name });
      }
    }
  };
  await client.each(new Set(searched), (namespace) =>
    readNamespace(namespace).catch((error: unknown) => {
      if (!isRefusal(error) && !(error instanceof InputError)) throw error;
      unreadable.add(namespace);
    }),
  );

  return ({ ref, metadata }) => {
    const named = releaseNamedBy(metadata);
    const counts =
      named && (unreadable.has(named.namespace) || installed.has(`${named.namespace}/${named.name}`));
    return counts ? named : hooks.get(`${ref.kind}/${ref.namespace}/${ref.name}`);
  };
}
