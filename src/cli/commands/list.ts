import { Option, type Command } from 'commander';
import type { Listing } from '../../inventory/listing/listing.js';
import { InputError } from '../../manifest/errors.js';
import { addReadFlags, examples, type ReadFlags } from '../flags.js';
import { stderr, stdout } from '../print/terminal.js';

interface ListFlags extends ReadFlags {
  allNamespaces?: boolean;
  owner?: string;
  ledgerOnly?: boolean;
  check?: boolean;
}

export function registerList(program: Command): void {
  const list = program
    .command('list')
    .addOption(new Option('-A, --all-namespaces', 'the inventories of every namespace').conflicts('owner'))
    .option('--owner <kind/name>', 'the inventory that an operator keeps for this object')
    .option('--ledger-only', 'read no member')
    .addOption(new Option('--check', 'exit with 1 unless every entry is present').conflicts('ledgerOnly'));
  addReadFlags(list)
    .description("List the inventories, or one inventory's entries and what is wrong with any")
    .argument('[name]', 'the inventory')
    .addHelpText(
      'after',
      examples({
        'Every inventory, with its lock and last result': 'inventory list -A',
        'Each entry, and for any that is not well, why': 'inventory list web -n shop',
        'What an operator made for a Bundle': 'inventory list --owner bundle/web -n shop',
        'Hand the members to kubectl': 'kubectl get -n shop $(inventory list web -n shop -o name)',
      }),
    )
    .action(async (name: string | undefined, _: unknown, command: Command) => {
      const flags = command.optsWithGlobals<ListFlags>();
      if (name !== undefined) await listNamed(name, flags);
      else if (flags.owner !== undefined) await listOwned(flags.owner, flags);
      else await listAll(flags);
    });
}

async function listAll(flags: ListFlags): Promise<void> {
  if (flags.check) throw new InputError("--check needs an inventory's name, or --owner");
  const { formatSummaries, read } = await import('../work.js');
  const found = await read(flags, async (cluster, { namespace, ...options }) => {
    const found = await cluster.list(flags.allNamespaces ? options : { ...options, namespace });
    const where = flags.allNamespaces ? 'any namespace' : `namespace ${namespace}`;
    if (found.inventories.length === 0) stderr.write(`No inventories in ${where}.\n`);
    return found;
  });
  stdout.write(formatSummaries(found, flags.output));
}

async function listNamed(name: string, flags: ListFlags): Promise<void> {
  if (flags.allNamespaces || flags.owner !== undefined) {
    throw new InputError("-A and --owner cannot be used with an inventory's name");
  }
  const { formatListings, read } = await import('../work.js');
  const listing = await read(flags, (cluster, { namespace, ...options }) =>
    cluster.inventory({ namespace, name }).list({ ...options, ledgerOnly: flags.ledgerOnly }),
  );
  stdout.write(formatListings([listing], listing, flags.output));
  verify(listing, flags);
}

async function listOwned(owner: string, flags: ListFlags): Promise<void> {
  const { formatListings, read } = await import('../work.js');
  const { inventories, listings } = await read(flags, async (cluster, { namespace, ...options }) => {
    const { inventories } = await cluster.list({ ...options, namespace, owner });
    const listings = inventories.map((id) =>
      cluster.inventory(id).list({ ...options, ledgerOnly: flags.ledgerOnly }),
    );
    return { inventories, listings: await Promise.all(listings) };
  });
  stdout.write(formatListings(listings, { ...listings[0], inventories }, flags.output));
  if (listings.length === 0) throw new Error(`no operator keeps an inventory for ${owner}`);
  for (const listing of listings) verify(listing, flags);
}

function verify({ inventory: { namespace, name }, exists, entries }: Listing, { check }: ListFlags): void {
  if (!exists) throw new Error(`there is no inventory ${name} in namespace ${namespace}`);
  const unwell = entries.filter(({ state }) => state !== 'present').length;
  if (check && unwell > 0) {
    throw new Error(`${namespace}/${name}: ${unwell} of ${entries.length} entries not present`);
  }
}
