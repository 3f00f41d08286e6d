import type { Api } from '../kube/read-many.js';
import { CONFIG_MAPS, SECRETS } from '../kube/resource.js';
import { keyOf } from '../manifest/identity.js';
import { textAt } from '../manifest/object.js';
import type { LiveObject } from './candidate.js';
import { helmReleasesOf } from './helm-objects.js';
import { readRecord, type RecordName } from './legacy-record.js';
import { scanKinds, type ScanScope } from './scan.js';
import { APPLYSET_ID, PART_OF } from './tools/applyset.js';
import { APPLICATION, applicationOf, INSTANCE_LABELS } from './tools/argocd.js';
import { INVENTORY_ID, owningInventory } from './tools/cli-utils.js';
import { EUNOMIA_OWNER, GITOPS_CONFIG, ownerSelector } from './tools/eunomia.js';
import { kustomizationOf } from './tools/flux.js';
import { KAPP_IDENTITY, KAPP_RECORD } from './tools/kapp.js';
import { RESOURCE_GROUP } from './tools/kpt.js';

/** A record, and the text that `--from` puts before its name. */
interface Manager extends RecordName {
  prefix: string;
}

/** Gives, for the objects at hand, a way to tell which record of one tool holds each. */
type Detector = (
  api: Api,
  objects: readonly LiveObject[],
) => Promise<(object: LiveObject) => Manager | undefined>;

/**
 * By identity: what `--from` would take each object that another tool manages. A record in `home` goes by its
 * name alone. `home` is each object's own namespace by default.
 */
export async function managedBy(
  api: Api,
  objects: readonly LiveObject[],
  home?: string,
): Promise<Map<string, string>> {
  const detectors = await Promise.all(DETECTORS.map((detector) => detector(api, objects)));
  const managed = new Map<string, string>();
  for (const object of objects) {
    const manager = detectors.map((detect) => detect(object)).find(Boolean);
    if (!manager) continue;
    const nearby = ['', home ?? object.ref.namespace].includes(manager.namespace);
    managed.set(
      keyOf(object.ref),
      `${manager.prefix}${nearby ? '' : `${manager.namespace}/`}${manager.name}`,
    );
  }
  return managed;
}

const helm: Detector = async ({ client }, objects) => {
  const releaseOf = await helmReleasesOf(client, objects);
  return (object) => {
    const release = releaseOf(object);
    return release && { prefix: 'helm:', ...release };
  };
};

function splitName(text: string, separator: string = '/'): RecordName {
  const at = text.indexOf(separator);
  return { namespace: text.slice(0, Math.max(at, 0)), name: text.slice(at + 1) };
}

/** Flux and Argo CD may run in another cluster, so their marks count with no record in sight. */
const flux: Detector = () =>
  Promise.resolve(({ metadata }) => {
    const kustomization = kustomizationOf(metadata);
    return kustomization ? { prefix: 'flux:', ...splitName(kustomization) } : undefined;
  });

const argocd: Detector = async (api, objects) => {
  const [own, shared] = INSTANCE_LABELS;
  const certain = (object: LiveObject): string | undefined =>
    applicationOf(object) ?? object.metadata.labels?.[own];
  const named = (object: LiveObject): string | undefined =>
    certain(object) ?? object.metadata.labels?.[shared];
  const { found } = await recordsFor(api, objects.filter(named), { kinds: [APPLICATION] });
  return (object) => {
    const app = named(object);
    const record = found.find(({ ref }) => app === ref.name || app === `${ref.namespace}_${ref.name}`);
    const name = record?.ref ?? (app && certain(object) ? splitName(app, '_') : undefined);
    return name && { prefix: 'argocd:', namespace: name.namespace, name: name.name };
  };
};

type RecordScope = Pick<ScanScope, 'kinds' | 'selector' | 'where'>;

/** A record's id, and how `--from` names it where that is not `TOOL:` and the object's name. */
interface RecordId {
  id: string | undefined;
  prefix?: string;
  name?: string;
}

/** For a tool whose mark holds an id that only its record can turn into a name. */
function byId(
  tool: string,
  idOf: (object: LiveObject) => string | undefined,
  scope: RecordScope,
  describeRecord: (record: LiveObject, api: Api) => Promise<RecordId> | RecordId,
): Detector {
  return async (api, objects) => {
    const { found, complete } = await recordsFor(api, objects.filter(idOf), scope);
    const managers = new Map<string | undefined, Manager>();
    for (const record of found) {
      const { id, prefix = `${tool}:`, name = record.ref.name } = await describeRecord(record, api);
      managers.set(id, { prefix, namespace: record.ref.namespace, name });
    }
    // The record may be where the caller cannot look.
    const unknown = complete ? undefined : { prefix: `${tool}:`, namespace: '', name: '?' };
    return (object) => (idOf(object) ? (managers.get(idOf(object)) ?? unknown) : undefined);
  };
}

async function recordsFor(
  api: Api,
  objects: readonly LiveObject[],
  scope: RecordScope,
): Promise<{ found: LiveObject[]; complete: boolean }> {
  if (objects.length === 0) return { found: [], complete: true };
  const namespaces = [...new Set(objects.map(({ ref }) => ref.namespace).filter(Boolean))];
  const { objects: found, gaps } = await scanKinds(api, { ...scope, namespaces, everywhere: true });
  return { found, complete: gaps.length === 0 };
}

const DETECTORS: Detector[] = [
  helm,
  flux,
  argocd,
  byId(
    'applyset',
    ({ metadata }) => metadata.labels?.[PART_OF],
    { kinds: [SECRETS, CONFIG_MAPS], selector: APPLYSET_ID },
    ({ ref, metadata }) => ({
      id: metadata.labels?.[APPLYSET_ID],
      prefix: `applyset:${ref.kind.toLowerCase()}/`,
    }),
  ),
  byId(
    'cli-utils',
    ({ metadata }) => owningInventory(metadata),
    { kinds: [CONFIG_MAPS, RESOURCE_GROUP], selector: INVENTORY_ID },
    ({ ref, metadata }) => ({ id: metadata.labels?.[INVENTORY_ID], ...(ref.group && { prefix: 'kpt:' }) }),
  ),
  byId(
    'kapp',
    ({ metadata }) => metadata.annotations?.[KAPP_IDENTITY] && metadata.labels?.['kapp.k14s.io/app'],
    {
      kinds: [CONFIG_MAPS],
      where: ({ ref, metadata }) =>
        KAPP_RECORD.test(ref.name) || 'kapp.k14s.io/is-app' in (metadata.labels ?? {}),
    },
    async ({ ref }, api) => {
      const spec = textAt((await readRecord(api, CONFIG_MAPS, ref))?.object, 'data', 'spec') ?? '';
      return { id: /"labelValue":\s*"([^"]*)"/.exec(spec)?.[1], name: ref.name.replace(KAPP_RECORD, '') };
    },
  ),
  byId(
    'eunomia',
    ({ metadata }) => metadata.labels?.[EUNOMIA_OWNER],
    { kinds: [GITOPS_CONFIG] },
    ({ ref }) => ({ id: ownerSelector(ref).split('=')[1] }),
  ),
];
