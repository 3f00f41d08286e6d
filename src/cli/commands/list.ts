import { Option, type Command } from 'commander';
import { isInPlace } from '../../inventory/listing/attention.js';
import type { Listing, ListOptions, OverviewOptions } from '../../inventory/listing/listing.js';
import { InputError } from '../../manifest/errors.js';
import { addReadFlags, examples, type ReadFlags } from '../flags.js';
import { report, stderr, stdout } from '../print/terminal.js';
import { listUntracked } from './untracked.js';

interface ListFlags extends ReadFlags {
  allNamespaces?: boolean;
  owner?: string;
  ledgerOnly?: boolean;
  check?: boolean;
  history?: boolean;
  untracked?: boolean;
}

export function registerList(program: Command): void {
  const list = program
    .command('list')
    .addOption(new Option('-A, --all-namespaces', 'the inventories of every namespace').conflicts('owner'))
    .option('--owner <kind/name>', 'the inventory that an operator keeps for this object')
    .option('--ledger-only', 'read no member')
    .addOption(
      new Option(
        '--check',
        'exit with 1 unless every entry is present; with no name, if any inventory needs attention',
      ).conflicts('ledgerOnly'),
    )
    .addOption(
      new Option('--history', 'the last ten runs that wrote the ledger').conflicts([
        'check',
        'allNamespaces',
      ]),
    )
    .addOption(
      new Option('--untracked', 'the objects that no inventory lists and no controller made').conflicts([
        'owner',
        'ledgerOnly',
        'history',
        'check',
      ]),
    );
  addReadFlags(list)
    .description("List the inventories, or one inventory's entries and what is wrong with any")
    .argument('[name]', 'the inventory')
    .addHelpText(
      'after',
      examples({
        'Every inventory, and which need attention': 'inventory list -A',
        'Each entry, and for any that is not well, why': 'inventory list web -n shop',
        'Who changed it, and when': 'inventory list web -n shop --history',
        'What an operator made for a Bundle': 'inventory list --owner bundle/web -n shop',
        'What nobody tracks': 'inventory list --untracked -n shop',
        'Hand the members to kubectl': 'kubectl get -n shop $(inventory list web -n shop -o name)',
      }),
    )
    .action(async (name: string | undefined, _: unknown, command: Command) => {
      const flags = command.optsWithGlobals<ListFlags>();
      if (flags.untracked) await listUntracked(name, flags);
      else if (name !== undefined) await listNamed(name, flags);
      else if (flags.owner !== undefined) await listOwned(flags.owner, flags);
      else await listAll(flags);
    });
}

async function listAll(flags: ListFlags): Promise<void> {
  if (flags.history) throw new InputError("--history needs an inventory's name, or --owner");
  const { formatSummaries, read } = await import('../work.js');
  const { check, ledgerOnly, allNamespaces } = flags;
  const found = await read(flags, async (cluster, { namespace, ...options }) => {
    const scope: OverviewOptions = { check, ledgerOnly, namespace: allNamespaces ? undefined : namespace };
    const found = await cluster.list({ ...options, ...scope });
    const where = allNamespaces ? 'any namespace' : `namespace ${namespace}`;
    if (found.inventories.length === 0) stderr.write(`No inventories in ${where}.\n`);
    return found;
  });
  stdout.write(formatSummaries(found, flags.output));
  const unwell = found.inventories.filter(({ attention }) => attention).length;
  if (check && unwell > 0)
    throw new Error(`${unwell} of ${found.inventories.length} inventories need attention`);
}

async function listNamed(name: string, flags: ListFlags): Promise<void> {
  if (flags.allNamespaces || flags.owner !== undefined) {
    throw new InputError("-A and --owner cannot be used with an inventory's name");
  }
  const { read } = await import('../work.js');
  const listing = await read(flags, (cluster, { namespace, ...options }) =>
    cluster.inventory({ namespace, name }).list({ ...options, ...depthOf(flags) }),
  );
  await print([listing], listing, flags);
  verify(listing, flags);
}

async function listOwned(owner: string, flags: ListFlags): Promise<void> {
  const { read } = await import('../work.js');
  const { found, listings } = await read(flags, async (cluster, { namespace, ...options }) => {
    const scope: OverviewOptions = { namespace, owner, ledgerOnly: flags.ledgerOnly };
    const found = await cluster.list({ ...options, ...scope });
    const listings = found.inventories.map((id) =>
      cluster.inventory(id).list({ ...options, ...depthOf(flags) }),
    );
    return { found, listings: await Promise.all(listings) };
  });
  await print(listings, { ...listings[0], ...found }, flags);
  const why = found.ownerProblem ? `. ${found.ownerProblem.message}` : '';
  if (listings.length === 0) throw new Error(`no operator keeps an inventory for ${owner}${why}`);
  if (found.ownerProblem) report('warning', found.ownerProblem.message);
  for (const listing of listings) verify(listing, flags);
}

const depthOf = ({ history, ledgerOnly }: ListFlags): ListOptions => ({
  history,
  ledgerOnly: history ?? ledgerOnly,
});

/** `data` is what JSON and YAML show. */
async function print(
  listings: readonly Listing[],
  data: object,
  { history, output }: ListFlags,
): Promise<void> {
  const { formatHistory, formatListings } = await import('../work.js');
  const runs = listings[0]?.history ?? [];
  if (history && listings[0]?.exists && runs.length === 0) stderr.write('The ledger has no history yet.\n');
  stdout.write(history ? formatHistory(runs, output) : formatListings(listings, data, output));
}

function verify({ inventory: { namespace, name }, exists, entries }: Listing, { check }: ListFlags): void {
  if (!exists) throw new Error(`there is no inventory ${name} in namespace ${namespace}`);
  const unwell = entries.filter((entry) => !isInPlace(entry)).length;
  if (check && unwell > 0) {
    throw new Error(`${namespace}/${name}: ${unwell} of ${entries.length} entries not present`);
  }
}
