import { readMany, type Api, type ReadResult } from '../../kube/read-many.js';
import type { Metadata, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { keyOf } from '../../manifest/identity.js';
import { explainUnready, type Unready } from '../health/explain.js';
import { readHealth, statusChecker } from '../health/read.js';
import { healthOf, type Health } from '../health/rules.js';
import { isOurApply } from '../member/fingerprint.js';
import { liveOf, type Live } from '../observe/live.js';
import type { EntryStatus } from './listing.js';

type Editors = NonNullable<EntryStatus['editors']>;

/** All that `list` needs to know of a live object. */
export interface Examined extends Live {
  editors: Editors;
  createdAt: string | undefined;
  health: Health;
}

/** Reads members, by identity: whole where their health depends on it, and else as metadata. */
export async function examine(api: Api, refs: readonly Ref[]): Promise<Map<string, ReadResult<Examined>>> {
  if (refs.length === 0) return new Map();
  const needsWhole = await statusChecker(api);
  const whole = refs.filter((ref) => needsWhole(ref, undefined));
  const plain = refs.filter((ref) => !needsWhole(ref, undefined));
  const reads = await readMany(api, plain, 'metadata', (object, ref) => {
    // Only the live object can tell that a ConfigMap, say, has a ready-when.
    if (needsWhole(ref, object.metadata.annotations)) whole.push(ref);
    return examined(ref, object, healthOf(ref, object));
  });

  const assessed = await readHealth(api, whole);
  const unready = [...assessed.values()].flatMap((read): Unready[] => {
    if (read.state !== 'live') return [];
    const { object, health } = read.object;
    return health.is === 'ready' ? [] : [{ ref: read.ref, object, why: health.why }];
  });
  const explained = await explainUnready(api, unready);
  for (const [key, read] of assessed) {
    if (read.state !== 'live') {
      reads.set(key, read);
      continue;
    }
    const { object, health } = read.object;
    const why = explained.get(keyOf(read.ref));
    reads.set(key, { ...read, object: examined(read.ref, object, { ...health, ...(why && { why }) }) });
  }
  return reads;
}

function examined(ref: Ref, object: Stored, health: Health): Examined {
  const { metadata } = object;
  return {
    ...liveOf(object, ref),
    editors: editorsOf(metadata),
    createdAt: metadata.creationTimestamp,
    health,
  };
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
