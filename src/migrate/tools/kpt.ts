import {
  itemsAt,
  lacks,
  listedCandidate,
  NoRecordError,
  placeOf,
  readCustomRecord,
  type Tool,
} from '../tool.js';
import { INVENTORY_ID, OWNING_INVENTORY, owningInventory } from './cli-utils.js';

export const kpt: Tool = async (api, name, defaultNamespace) => {
  const place = placeOf(name, defaultNamespace);
  const record = await readCustomRecord(api, { group: 'kpt.dev', kind: 'ResourceGroup' }, place);
  if (!record) {
    const what = `ResourceGroup ${place.namespace}/${place.name}`;
    throw new NoRecordError(what, (left) => !!owningInventory(left));
  }
  const id = record.metadata.labels?.[INVENTORY_ID];
  return {
    candidates: itemsAt(record.object, 'spec', 'resources').map((item) => listedCandidate(record, item)),
    records: [record],
    // Not every kpt marks its members, so only another inventory's mark tells against one.
    disown: ({ metadata }) =>
      id && (owningInventory(metadata) ?? id) !== id ? lacks(OWNING_INVENTORY, id) : undefined,
    retirement: () => [
      { type: 'delete', objects: [record], why: 'not "kpt live destroy", which would delete the objects' },
    ],
  };
};
