import { readMany, type Api, type ReadResult } from '../../kube/read-many.js';
import { collectionPath, type Metadata, type Ref, type Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { keyOf } from '../../manifest/identity.js';
import { valueAt } from '../../manifest/object.js';
import { explainUnready, type Unready } from '../health/explain.js';
import { readHealth, statusChecker } from '../health/read.js';
import { objectHealth, type Health } from '../health/rules.js';
import { isOurApply } from '../member/fingerprint.js';
import { liveOf, type Live } from '../observe/live.js';
import { findDown } from './down.js';
import type { EntryStatus } from './listing.js';

type Editors = NonNullable<EntryStatus['editors']>;

/** All that `list` needs to know of a live object. */
export interface Examined extends Live {
  editors: Editors;
  createdAt: string | undefined;
  health: Health;
  /** Its replicas, if they are not as we applied them: another manager holds the field, or none does. */
  scaledTo?: number;
  /** The server's warning about its API version. */
  deprecated?: string;
  /** With `findsDown`: it is a workload whose pods cannot run. */
  down?: boolean;
}

/** Reads members, by identity: whole where their health depends on it, and else as metadata. */
export async function examine(
  given: Api,
  refs: readonly Ref[],
  { findsDown = false }: { findsDown?: boolean } = {},
): Promise<Map<string, ReadResult<Examined>>> {
  if (refs.length === 0) return new Map();
  const warnings = new Map<string, string>();
  const onReadWarning = (path: string, message: string): void =>
    void warnings.set(collectionOf(path), message);
  const api = { ...given, client: given.client.with({ onReadWarning }) };
  const examined = (ref: Ref, object: Stored, health: Health): Examined => ({
    ...liveOf(object, ref),
    editors: editorsOf(object.metadata),
    createdAt: object.metadata.creationTimestamp,
    health,
    scaledTo: scaledTo(object),
    deprecated: warnings.get(collectionPath(ref, '')),
  });
  const needsWhole = await statusChecker(api);
  const whole = refs.filter((ref) => needsWhole(ref, undefined));
  const plain = refs.filter((ref) => !needsWhole(ref, undefined));
  const reads = await readMany(api, plain, 'metadata', (object, ref) => {
    // Only the live object can tell that a ConfigMap, say, has a ready-when.
    if (needsWhole(ref, object.metadata.annotations)) whole.push(ref);
    return examined(ref, object, objectHealth(ref, object));
  });

  const assessed = await readHealth(api, whole);
  const unready = [...assessed.values()].flatMap((read): Unready[] => {
    if (read.state !== 'live') return [];
    const { object, health } = read.object;
    return health.is === 'ready' ? [] : [{ ref: read.ref, object, why: health.why }];
  });
  const explained = await explainUnready(api, unready);
  const down = await findDown(api, findsDown ? unready : []);
  for (const [key, read] of assessed) {
    if (read.state !== 'live') {
      reads.set(key, read);
      continue;
    }
    const { object, health } = read.object;
    const why = explained.get(keyOf(read.ref));
    const whole = examined(read.ref, object, { ...health, ...(why && { why }) });
    reads.set(key, { ...read, object: { ...whole, down: down.has(key) } });
  }
  return reads;
}

/** The path of all the objects of a kind and version, from that of one object or one namespace. */
const collectionOf = (path: string): string =>
  path.replace(/^(\/api\/[^/]+|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/[^/]+(?=\/))?(\/[^/]+).*/, '$1$2');

/** A scale to zero takes the field from us and gives it to nobody. A default has no manager either, but is never zero. */
function scaledTo({ spec, metadata: { managedFields = [] } }: Stored): number | undefined {
  const replicas = valueAt(spec, 'replicas');
  const holders = managedFields.filter(({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec', 'f:replicas'));
  const isScaled = holders.length > 0 ? !holders.some(isOurApply) : replicas === 0;
  return isScaled && typeof replicas === 'number' ? replicas : undefined;
}

/** The managers that may have taken a field from us, the latest first. The server gives no time for a scale. */
function editorsOf({ managedFields = [] }: Metadata): Editors {
  const applied = managedFields.find(isOurApply)?.time ?? '';
  return managedFields
    .filter(
      ({ manager, subresource, time = applied }) =>
        manager !== FIELD_MANAGER && subresource !== 'status' && time >= applied,
    )
    .sort((a, b) => Date.parse(b.time ?? '9999') - Date.parse(a.time ?? '9999'))
    .map(({ manager = 'unknown', time }) => ({ manager, ...(time && { time }) }));
}
