import { itemsAt } from '../../manifest/object.js';
import {
  markMismatch,
  listedCandidate,
  NoRecordError,
  recordNameOf,
  readCustomRecord,
  type RecordReader,
} from '../legacy-record.js';
import { INVENTORY_ID, OWNING_INVENTORY, owningInventory } from './cli-utils.js';

export const RESOURCE_GROUP = { group: 'kpt.dev', kind: 'ResourceGroup' };

export const kpt: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  const record = await readCustomRecord(api, RESOURCE_GROUP, place);
  if (!record) {
    const what = `ResourceGroup ${place.namespace}/${place.name}`;
    throw new NoRecordError(what, (left) => !!owningInventory(left));
  }
  const id = record.metadata.labels?.[INVENTORY_ID];
  return {
    candidates: itemsAt(record.object, 'spec', 'resources').map((item) => listedCandidate(record, item)),
    records: [record],
    // Not every kpt marks its members, so only another inventory's mark tells against one.
    whyNotMember: ({ metadata }) =>
      id && (owningInventory(metadata) ?? id) !== id ? markMismatch(OWNING_INVENTORY, id) : undefined,
    retirement: () => [
      { type: 'delete', objects: [record], why: 'not "kpt live destroy", which would delete the objects' },
    ],
  };
};
