import type { Result } from '../inventory/result.js';
import type { Run } from '../inventory/run/run.js';
import { hasCode } from '../kube/errors.js';
import { describe } from '../manifest/identity.js';
import type { Live } from './candidate.js';
import { findLegacy } from './find.js';
import { perform, type Step } from './steps.js';
import { survey, type Survey } from './survey.js';
import { NoRecordError, type Legacy } from './tool.js';
import { applicationOf } from './tools/argocd.js';
import { kustomizationOf } from './tools/flux.js';

export function stepsFor({ records, retirement }: Legacy, { live, members }: Survey): Step[] {
  const freed = live.flatMap((object): Step[] => {
    const all = object.metadata.ownerReferences ?? [];
    const ownerReferences = all.filter(({ uid }) => !records.some(({ metadata }) => metadata.uid === uid));
    const why = 'or the garbage collector deletes it with the record';
    return ownerReferences.length < all.length
      ? [{ type: 'patch', object, patch: { metadata: { ownerReferences } }, why }]
      : [];
  });
  return [...freed, ...retirement(members)];
}

/** What would bring a deleted record back, and the old tool with it. */
export function keeperOf({ records }: Legacy, { members }: Survey): string | undefined {
  const keeper = (record: Live): string | undefined => {
    const { ref, metadata } = record;
    const owner = metadata.ownerReferences?.find(({ controller }) => controller);
    if (owner) return `${owner.kind} ${owner.name}`;
    const kustomization = kustomizationOf(metadata);
    if (kustomization && describe(ref) !== `Kustomization ${kustomization}`)
      return `Kustomization ${kustomization}`;
    const application = applicationOf(record);
    if (application && !(ref.kind === 'Application' && ref.name === application))
      return `Application ${application}`;
    // Flux labels the objects of a HelmRelease, and not Helm's records.
    const releases = members.map((member) => member.metadata.labels?.['helm.toolkit.fluxcd.io/name']);
    const release = metadata.labels?.owner === 'helm' && releases.find(Boolean);
    return release ? `HelmRelease ${release}` : undefined;
  };
  const name = records.map(keeper).find(Boolean);
  return name && `${name} would bring the record back: suspend that first, and remove the record from it`;
}

/** Why the old tool must stay for now, if it must. */
export function obstacle(legacy: Legacy, seen: Survey, { changes }: Result): string | undefined {
  const adopted = new Set(
    changes.filter(({ action }) => action === 'adopted' || action === 'unchanged').map(({ uid }) => uid),
  );
  const left = seen.failed[0] ?? seen.members.find(({ metadata }) => !adopted.has(metadata.uid))?.ref;
  if (left) return `${describe(left)} is not adopted; run this again`;
  return legacy.gaps?.[0] ?? keeperOf(legacy, seen);
}

const ATTEMPTS = 5;

/** Reads the record afresh, since the old tool may have gone on working while its members were adopted. */
export async function retire(run: Run, from: string, adoption: Result): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      const legacy = await findLegacy(run.api, from, run.id.namespace);
      const seen = await survey(run, legacy);
      const reason = obstacle(legacy, seen, adoption);
      if (reason) throw new Error(reason);
      for (const { ref } of await perform(run.api.client, stepsFor(legacy, seen)))
        run.emit({ type: 'warning', message: `${describe(ref)} is deleted, and waits for a finalizer` });
      return;
    } catch (error) {
      if (error instanceof NoRecordError) return;
      // Something changed or went since it was read, perhaps by a write of ours whose answer was lost.
      if (!hasCode(error, 404, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}
