import { createHash } from 'node:crypto';
import { resolveInput } from '../inventory/execute/input.js';
import type { Run } from '../inventory/run/run.js';
import type { Catalog } from '../kube/discovery.js';
import { apiVersionOf, isNamespace, splitApiVersion } from '../manifest/identity.js';
import { normalize } from '../manifest/normalize.js';
import type { Manifest, ObjectInput } from '../manifest/object.js';
import type {
  Capabilities,
  Context,
  Owner,
  OwnerEvent,
  ReconcilerOptions,
} from '../operator/reconcile/api/options.js';
import { inventoryName, type OwnerId } from '../operator/reconcile/owner/id.js';
import { checkForApply, checkMeaning } from '../operator/reconcile/owner/settings.js';
import { summarizeCatalog, type SourceQuery } from '../operator/reconcile/step/sources.js';
import { fitEvent, questionsOf } from '../operator/reconcile/user/call.js';
import { outputOf } from '../operator/reconcile/user/render.js';
import { catalogFor, GivenObjects } from './given-objects.js';

export interface TestRenderOptions {
  /** What `read` and `list` find. One that names no namespace is in the owner's. */
  objects?: readonly ObjectInput[];
  /** By default v1.34.0, with the built-in kinds and those of `objects`. `apiVersions` adds to them. */
  capabilities?: Partial<Capabilities>;
  /** By default, a first install. */
  inventory?: Partial<Context['inventory']>;
  onEvent?: (event: OwnerEvent) => void;
}

/** An owner as its manifest has it: the server's fields, such as the UID, may be missing. */
export type TestOwner<O> =
  O | (Partial<Omit<O, 'metadata'>> & { metadata: Partial<Owner['metadata']> & { name: string } });

/**
 * Runs `settings`, `preflight` and `render` with no cluster, and gives the manifests as they would be applied.
 * It rejects with what those throw, and where an apply would refuse the objects without asking the cluster.
 */
export async function testRender<O = Owner>(
  options: Pick<ReconcilerOptions<O>, 'render'> & Partial<ReconcilerOptions<O>>,
  given: NoInfer<TestOwner<O>>,
  { objects = [], capabilities, inventory, onEvent }: TestRenderOptions = {},
): Promise<Manifest[]> {
  const { apiVersion = '', kind = '', metadata } = given as Partial<Owner> & Pick<Owner, 'metadata'>;
  const { name, namespace } = metadata;
  const uid = metadata.uid || sha256(`${kind}/${namespace ?? ''}/${name}`).toString('hex', 0, 16);
  const owner = (): O => JSON.parse(JSON.stringify({ ...given, metadata: { ...metadata, uid } })) as O;
  const ownerId: OwnerId = { apiVersion, kind, namespace, name, uid };
  const id = { namespace: options.ledgerNamespace ?? 'default', name: inventoryName(ownerId) };
  const home = isNamespace({ ...splitApiVersion(apiVersion), kind }) ? name : (namespace ?? id.namespace);

  const settings = (await options.settings?.(owner())) ?? {};
  checkMeaning(settings);
  checkForApply(settings);

  const cluster = new GivenObjects(objects, home);
  const served = [...summarizeCatalog(cluster.catalog).apiVersions, ...(capabilities?.apiVersions ?? [])];
  const offers = { version: capabilities?.version ?? 'v1.34.0', apiVersions: [...new Set(served)].sort() };
  const context: Context = {
    name,
    namespace: home,
    inventory: {
      ...id,
      nextRollout: 'install',
      adopts: Boolean(settings.adopt || settings.adoptLegacy),
      ...inventory,
    },
    signal: new AbortController().signal,
    ...questionsOf(home, (query) => Promise.resolve(answer(cluster, offers, query))),
    get: (path) => Promise.resolve(getGiven(cluster, path)),
    seed: () => Promise.resolve(sha256(uid)),
    event: (event) => onEvent?.(fitEvent(event)),
  };
  await options.preflight?.(owner(), context);
  const output = outputOf(await options.render(owner(), context), () => undefined);
  if (output instanceof Error) throw output;

  const normalized = normalize(output.objects);
  const manifests = normalized.map(({ manifest }) => manifest);
  const catalog = catalogFor([...cluster.objects, ...manifests]);
  const defaultNamespace = output.namespace ?? home;
  if (!output.recorded)
    await resolveInput(offlineRun(catalog, { id, owner: ownerId, defaultNamespace }), normalized, new Map());
  return manifests.map((manifest) => {
    const { namespace: own = defaultNamespace, ...rest } = manifest.metadata;
    const { namespaced } = catalog.find(splitApiVersion(manifest.apiVersion).group, manifest.kind) ?? {};
    return { ...manifest, metadata: namespaced ? { ...rest, namespace: own } : rest };
  });
}

const sha256 = (text: string): Buffer => createHash('sha256').update(text).digest();

/** As much of a run as checking an input takes. The catalog is all that it asks a cluster for. */
function offlineRun(catalog: Catalog, fields: Pick<Run, 'id' | 'owner' | 'defaultNamespace'>): Run {
  const discovery = { catalog: () => Promise.resolve(catalog) };
  return { ...fields, api: { discovery }, warn: () => undefined } as unknown as Run;
}

function answer(cluster: GivenObjects, offers: Capabilities, query: SourceQuery): unknown {
  if (query.verb === 'capabilities') return offers;
  if (query.verb === 'serves') return offers.apiVersions.includes(`${query.apiVersion}/${query.kind}`);
  const found = cluster.list(query);
  return query.verb === 'list' ? found : found.find(({ metadata }) => metadata.name === query.name);
}

/** A list or an object by its path. */
function getGiven(cluster: GivenObjects, target: string): { status: number; body: unknown } {
  const [path = '', search] = target.split('?');
  const [, version, groupVersion = version, namespace = '', plural, name] =
    /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/.exec(path) ??
    [];
  const resource = cluster.catalog
    .all()
    .find((one) => one.plural === plural && apiVersionOf(one) === groupVersion);
  const missing = {
    status: 404,
    body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', reason: 'NotFound', code: 404 },
  };
  if (!resource) return missing;
  const [apiVersion, { kind }] = [apiVersionOf(resource), resource];
  const selector = new URLSearchParams(search).get('labelSelector') ?? undefined;
  const items = structuredClone(cluster.list({ apiVersion, kind, namespace, selector }));
  const body = name
    ? items.find(({ metadata }) => metadata.name === name)
    : { apiVersion, kind: `${kind}List`, items };
  return body ? { status: 200, body } : missing;
}
