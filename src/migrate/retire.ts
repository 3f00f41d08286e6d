import type { Result } from '../inventory/result.js';
import type { Run } from '../inventory/run/run.js';
import { ApiError, hasCode } from '../kube/errors.js';
import { retryOnConflict } from '../kube/retry.js';
import { describe } from '../manifest/identity.js';
import type { LiveObject } from './candidate.js';
import { readLegacyRecord } from './find.js';
import { performSteps, type RetirementStep } from './retirement-steps.js';
import { classifyCandidates, type Classified } from './classify.js';
import { annotationsFor } from './intent.js';
import { NoRecordError, type LegacyRecord } from './legacy-record.js';
import { applicationOf } from './tools/argocd.js';
import { kustomizationOf } from './tools/flux.js';

export function stepsFor(
  { records, retirement }: LegacyRecord,
  { live, members }: Classified,
): RetirementStep[] {
  const freed = live.flatMap((object): RetirementStep[] => {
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
export function recreatorOf(
  { records, recreator }: LegacyRecord,
  { members }: Classified,
): string | undefined {
  const parentOf = (record: LiveObject): string | undefined => {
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
  const name = records.map(parentOf).find(Boolean) ?? recreator;
  return name && `${name} would bring the record back: suspend that first, and remove the record from it`;
}

/** Why the old tool must stay for now, if it must. */
export function whyNotRetire(
  legacy: LegacyRecord,
  classified: Classified,
  { changes }: Result,
): string | undefined {
  const adopted = new Set(
    changes.filter(({ action }) => action === 'adopted' || action === 'unchanged').map(({ uid }) => uid),
  );
  const left =
    classified.failed[0] ?? classified.members.find(({ metadata }) => !adopted.has(metadata.uid))?.ref;
  if (left) return `${describe(left)} is not adopted; run this again`;
  const [other] = classified.leftOut;
  if (other)
    return `it lists ${describe(other)}, which was skipped: ${other.message}. Adopt that by name, or run the steps by hand`;
  return legacy.gaps?.[0] ?? recreatorOf(legacy, classified);
}

/** Reads the record afresh, since the old tool may have gone on working while its members were adopted. */
export function retire(run: Run, from: string, adoption: Result): Promise<void> {
  return retryOnConflict(from, async () => {
    try {
      const legacy = await readLegacyRecord(run.api, from, run.id.namespace);
      const classified = await classifyCandidates(run, legacy);
      const reason = whyNotRetire(legacy, classified, adoption);
      if (reason) throw new Error(reason);
      const exposed = classified.members.find(
        (member) => Object.keys(annotationsFor(member, legacy.forbids?.(member))).length > 0,
      );
      if (exposed) throw new Error(`its settings for ${describe(exposed.ref)} have changed; run this again`);
      for (const { ref } of await performSteps(run.api.client, stepsFor(legacy, classified)))
        run.warn(`${describe(ref)} is deleted, and waits for a finalizer`);
    } catch (error) {
      if (error instanceof NoRecordError) return;
      // Any of the steps' objects may have gone since it was read, perhaps by a write whose answer was lost.
      throw hasCode(error, 404) ? new ApiError(409, error.status) : error;
    }
  });
}
