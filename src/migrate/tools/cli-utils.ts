import { CONFIG_MAPS, type Metadata } from '../../kube/resource.js';
import { isJsonObject } from '../../manifest/object.js';
import type { AdoptCandidate, LiveObject } from '../candidate.js';
import {
  markMismatch,
  NoRecordError,
  recordNameOf,
  readRecord,
  unreadableRecord,
  type RecordReader,
} from '../legacy-record.js';

export const INVENTORY_ID = 'cli-utils.sigs.k8s.io/inventory-id';
export const OWNING_INVENTORY = 'config.k8s.io/owning-inventory';

export const owningInventory = ({ annotations }: Metadata): string | undefined =>
  annotations?.[OWNING_INVENTORY];

export const cliUtils: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  const record = await readRecord(api, CONFIG_MAPS, place);
  if (!record)
    throw new NoRecordError(`ConfigMap ${place.namespace}/${place.name}`, (left) => !!owningInventory(left));
  const id = record.metadata.labels?.[INVENTORY_ID];
  if (id === undefined) throw unreadableRecord(record, `it has no ${INVENTORY_ID} label`);
  const { data } = record.object;
  return {
    candidates: Object.keys(isJsonObject(data) ? data : {}).map((key) => keyedCandidate(record, key)),
    records: [record],
    whyNotMember: ({ metadata }) =>
      owningInventory(metadata) === id ? undefined : markMismatch(OWNING_INVENTORY, id),
    retirement: () => [{ type: 'delete', objects: [record], why: 'the old inventory' }],
  };
};

/** `NAMESPACE_NAME_GROUP_Kind`, where only the name may hold `_`, and `__` may stand for `:`. */
export function keyedCandidate(record: LiveObject, key: string): AdoptCandidate {
  const [, namespace = '', written, group = '', kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/s.exec(key) ?? [];
  if (!written || !kind)
    throw unreadableRecord(record, `${JSON.stringify(key)} is not NAMESPACE_NAME_GROUP_Kind`);
  const name = written.replaceAll('__', ':');
  return {
    group,
    kind,
    namespace: namespace || record.ref.namespace,
    name,
    ...(name !== written && { alias: written }),
  };
}
