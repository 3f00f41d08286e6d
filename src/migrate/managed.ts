import { markedAs, markedBy, parseInventory } from '../inventory/member/mark.js';
import { observe } from '../inventory/observe/observe.js';
import type { AdoptOptions } from '../inventory/options.js';
import { objectId } from '../inventory/result.js';
import type { Run } from '../inventory/run/run.js';
import { nameOf } from '../ledger/format.js';
import { ledgerRef } from '../ledger/store.js';
import { describe, keyOf } from '../manifest/identity.js';
import { listSome } from '../messages/list.js';
import { withRemedy, type Remedy } from '../messages/remedy.js';
import { shellWord } from '../messages/shell.js';
import type { Classified } from './classify.js';
import { managedBy } from './managed-by.js';
import type { Inspected } from './skip.js';

/** Skips what a search or a dump swept up from another tool or inventory. What was named is taken, with a warning. */
export async function withoutManaged(
  run: Run,
  classified: Classified,
  { takeOver }: AdoptOptions,
): Promise<Classified> {
  const { id } = run;
  const strangers = classified.members.filter(({ ref, metadata }) => !markedAs(id, ref, metadata));
  const tools = await managedBy(run.api, strangers, id.namespace);
  const swept = takeOver ? [] : strangers.filter(({ incidental }) => incidental);
  const observed = await observe(run, {
    entries: new Map(),
    wanted: swept.map(({ ref }) => ref),
  });
  const holderOf = ({ ref }: Inspected): string | undefined =>
    observed.otherInventories.get(keyOf(ref)) ?? observed.otherHolders.get(keyOf(ref))?.[0];
  const lostBy = await inventoriesThatExist(
    run,
    swept.filter((one) => !holderOf(one)),
  );
  const command = (from: string): string =>
    `inventory adopt ${id.name} -n ${id.namespace} --from ${shellWord(from)}`;

  const members: Inspected[] = [];
  const skipped = [...classified.skipped];
  const taken = new Map<string, string[]>();
  for (const member of classified.members) {
    const { ref, metadata, incidental } = member;
    const skip = (message: string, remedy: Remedy): void => {
      const why = withRemedy({ message, remedy }, run.wording);
      skipped.push({ ...objectId(ref, metadata.uid), reason: 'managed', message: why });
    };
    const [inventory, from] = [holderOf(member), tools.get(keyOf(ref))];
    const markedFor = parseInventory(markedBy(ref, metadata) ?? '');
    if (inventory) {
      const name =
        parseInventory(inventory)?.namespace === id.namespace ? inventory.split('/')[1] : inventory;
      const remedy = { goal: 'To take all of its members', command: command(`inventory:${name ?? ''}`) };
      skip(`it belongs to the inventory ${inventory}`, remedy);
    } else if (incidental && markedFor && lostBy.has(nameOf(markedFor))) {
      const again = `inventory adopt ${markedFor.name} -n ${markedFor.namespace} --untracked`;
      skip(`it has the mark of ${nameOf(markedFor)}, whose ledger has lost it`, {
        goal: 'To give it back',
        command: again,
      });
    } else if (from && incidental)
      skip('another tool manages it', { goal: 'To take it', command: command(from) });
    else {
      members.push(member);
      if (from) taken.set(from, [...(taken.get(from) ?? []), describe(ref)]);
    }
  }
  for (const [from, objects] of taken) {
    const message = `${from} still manages ${listSome(objects, 3)}, and may change or delete what is adopted`;
    const remedy = {
      goal: 'To take all that it manages and delete its record',
      command: `${command(from)} --retire`,
    };
    run.warn(withRemedy({ message, remedy }, run.wording));
  }
  return { ...classified, members, skipped };
}

/** Of those that the objects' marks name. */
async function inventoriesThatExist({ ledgers }: Run, objects: readonly Inspected[]): Promise<Set<string>> {
  const existing = new Set<string>();
  await ledgers.each(
    new Set(objects.flatMap(({ ref, metadata }) => markedBy(ref, metadata) ?? [])),
    async (name) => {
      const id = parseInventory(name);
      if (id && (await ledgers.reader.get(ledgerRef(id), 'metadata'))) existing.add(name);
    },
  );
  return existing;
}
