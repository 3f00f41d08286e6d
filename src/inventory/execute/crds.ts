import type { Catalog } from '../../kube/discovery.js';
import { keyOf } from '../../manifest/identity.js';
import { conditionOf } from '../health/status.js';
import type { Wanted } from '../member/wanted.js';
import { failed, isUnfinished, waiting, type ObjectResult } from '../plan/operation.js';
import type { Run } from '../run/run.js';
import type { Journal } from './journal.js';
import { definedBy } from './resolve.js';

const isServed = (catalog: Catalog, { manifest }: Wanted): boolean =>
  definedBy(manifest).every(
    ({ group, kind, version, plural }) => catalog.find(group, kind, version)?.plural === plural,
  );

/** Gives a new result for each CRD that is in place, and whose kinds discovery does not list yet. */
export async function unservedCrds(
  run: Run,
  journal: Journal,
  crds: readonly Wanted[],
): Promise<ObjectResult[]> {
  const { api, patience } = run;
  const inPlace = new Map(
    crds.flatMap((crd) => {
      const result = journal.resultOf(crd.ref);
      // One that is never updated, or that another holder has written, need not serve what its manifest says.
      const { reason, message } = result?.change ?? {};
      const isFrozen = reason === 'once' || reason === 'create-only' || (reason === 'shared' && !!message);
      return result && !isUnfinished(result.change) && !isFrozen ? [[keyOf(crd.ref), { crd, result }]] : [];
    }),
  );
  if (inPlace.size === 0) return [];
  const all = [...inPlace.values()];
  const catalog = await (all.some(({ result }) => result.change.wrote)
    ? api.discovery.refresh(api.client)
    : api.discovery.catalog(api.client, (cached) => all.every(({ crd }) => isServed(cached, crd))));

  const results: ObjectResult[] = [];
  await api.client.each(
    all.filter(({ crd }) => !isServed(catalog, crd)),
    async ({ result: { ref, entry } }) => {
      patience.start('served', ref.name);
      const names = conditionOf(await api.client.reader.get(ref, 'whole'), 'NamesAccepted');
      const notYet = { reason: 'unavailable', message: 'it is not served yet' } as const;
      if (names?.status === 'False')
        results.push(
          failed(ref, entry, { reason: 'rejected', message: `it is not served: ${names.message ?? ''}` }),
        );
      else if (patience.lasts('served', ref.name))
        results.push(waiting(ref, entry, notYet, { ref, until: 'retry' }));
      else results.push(failed(ref, entry, notYet));
    },
  );
  return results;
}
