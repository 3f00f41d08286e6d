import { CONFIG_MAPS, type Metadata } from '../../kube/resource.js';
import { isJsonObject } from '../../manifest/object.js';
import type { Candidate, Live } from '../candidate.js';
import { lacks, NoRecordError, placeOf, readRecord, unreadable, type Tool } from '../tool.js';

export const INVENTORY_ID = 'cli-utils.sigs.k8s.io/inventory-id';
export const OWNING_INVENTORY = 'config.k8s.io/owning-inventory';

export const owningInventory = ({ annotations }: Metadata): string | undefined =>
  annotations?.[OWNING_INVENTORY];

export const cliUtils: Tool = async (api, name, defaultNamespace) => {
  const place = placeOf(name, defaultNamespace);
  const record = await readRecord(api, CONFIG_MAPS, place);
  if (!record)
    throw new NoRecordError(`ConfigMap ${place.namespace}/${place.name}`, (left) => !!owningInventory(left));
  const id = record.metadata.labels?.[INVENTORY_ID];
  if (id === undefined) throw unreadable(record, `it has no ${INVENTORY_ID} label`);
  const { data } = record.object;
  return {
    candidates: Object.keys(isJsonObject(data) ? data : {}).map((key) => keyedCandidate(record, key)),
    records: [record],
    disown: ({ metadata }) => (owningInventory(metadata) === id ? undefined : lacks(OWNING_INVENTORY, id)),
    retirement: () => [{ type: 'delete', objects: [record], why: 'the old inventory' }],
  };
};

/** `NAMESPACE_NAME_GROUP_Kind`, where only the name may hold `_`, and `__` may stand for `:`. */
export function keyedCandidate(record: Live, key: string): Candidate {
  const [, namespace = '', written, group = '', kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/s.exec(key) ?? [];
  if (!written || !kind) throw unreadable(record, `${JSON.stringify(key)} is not NAMESPACE_NAME_GROUP_Kind`);
  const name = written.replaceAll('__', ':');
  return {
    group,
    kind,
    namespace: namespace || record.ref.namespace,
    name,
    ...(name !== written && { alias: written }),
  };
}
