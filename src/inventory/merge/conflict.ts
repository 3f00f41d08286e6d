import type { Metadata, Ref } from '../../kube/resource.js';
import { nameOf } from '../../ledger/format.js';
import { listSome } from '../../messages/list.js';
import { ExplainedError } from '../failure.js';
import { isOurApply } from '../member/fingerprint.js';
import { holdersOf } from '../member/holders.js';
import { markedBy } from '../member/mark.js';
import { patchedFields, patchesOf } from '../member/patches.js';
import { LedgerLookup } from '../observe/other-inventories.js';
import type { Run } from '../run/run.js';
import { isLeaf, fieldsOwnedBy, pathsOf, subtract, type FieldSet } from './field-set.js';

/**
 * Rejects if a write would take a field from another inventory, which would take it back. `after` is from the write's
 * dry run. A member's own write is compared with the patches alone.
 */
export async function refuseConflict(
  { id, ledgers }: Run,
  ref: Ref,
  before: Metadata,
  after: Metadata,
  writer: 'patch' | 'member' = 'patch',
): Promise<void> {
  const lookup = new LedgerLookup(ledgers);
  const check = async (
    inventories: Iterable<string>,
    fieldsOf: (metadata: Metadata, inventory: string) => FieldSet,
    lists: (inventory: string) => Promise<boolean>,
  ): Promise<void> => {
    for (const inventory of inventories) {
      const taken = subtract(fieldsOf(before, inventory), fieldsOf(after, inventory));
      if (inventory === nameOf(id) || isLeaf(taken) || !(await lists(inventory))) continue;
      throw new ExplainedError(
        'conflict',
        `the inventory ${inventory} sets ${listSome(pathsOf(taken), 5)} to another value. Set the same value in both, or drop the field from one`,
      );
    }
  };

  await check(
    patchesOf(ref, before)?.keys() ?? [],
    (metadata, inventory) => patchedFields(inventory, metadata) as FieldSet,
    (inventory) => lookup.patches(inventory, ref),
  );
  if (writer === 'member') return;
  await check(
    holdersOf(ref, before)?.keys() ?? [markedBy(ref, before) ?? []].flat(),
    ({ managedFields = [] }) => fieldsOwnedBy(ref, managedFields.filter(isOurApply)),
    (inventory) => lookup.holds(inventory, ref),
  );
}
