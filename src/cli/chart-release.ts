// A chart names its objects after the release. Under another name an apply would create them anew, and prune the old.
import { releaseNamedBy } from '../inventory/observe/helm-release.js';
import { readMany, type Api } from '../kube/read-many.js';
import type { Ledger } from '../ledger/format.js';
import { InputError } from '../manifest/errors.js';

const SEPARATOR = ' release=';

/** What the command stores as a rollout's `inputs`. */
export const withRelease = (inputs: string, release: string): string => inputs + SEPARATOR + release;

export function splitInputs(ledger: Ledger | undefined): { inputs?: string; release?: string } {
  const [inputs, release] = ledger?.rollout?.inputs?.split(SEPARATOR) ?? [];
  return { inputs, release };
}

/** Refuses the default name if the members were last applied under another, by this command or by Helm. */
export async function checkDefaultRelease(api: Api, ledger: Ledger | undefined, name: string): Promise<void> {
  const { release } = splitInputs(ledger);
  const names = release === undefined ? await helmReleasesOf(api, ledger) : [release];
  const [other] = names;
  if (other === undefined || names.includes(name)) return;
  throw new InputError(
    `the members are those of the release ${other}, so pass --release-name ${other}. ` +
      `--release-name ${name} would create the objects anew, and delete the old ones with their data`,
  );
}

async function helmReleasesOf(api: Api, ledger: Ledger | undefined): Promise<string[]> {
  const members = [...(ledger?.entries.values() ?? [])].filter(({ role }) => !role);
  const reads = await readMany(api, members, 'metadata', ({ metadata }) => releaseNamedBy(metadata)?.name);
  return [...reads.values()].flatMap((read) => (read.state === 'live' ? (read.object ?? []) : []));
}
