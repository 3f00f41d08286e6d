import type { Change } from '../../inventory/result.js';
import { isCrd, isNamespace, isStorage, splitApiVersion } from '../../manifest/identity.js';

/** What is lost if this change is carried out. No manifest brings it back. */
export function lossOf({ action, reason, apiVersion, kind }: Change): string | undefined {
  if (action === 'deleted' ? reason === 'already-gone' : reason !== 'recreated') return undefined;
  const type = { group: splitApiVersion(apiVersion).group, kind };
  if (isNamespace(type)) return 'loses data: all that is in it';
  if (isCrd(type)) return 'loses data: every object of its kind';
  return isStorage(type) ? 'loses data, unless the volume is set to Retain' : undefined;
}
