import { keepMarkers, keepToAdd, markersOf, updateMarker } from '../inventory/member/keep-markers.js';
import { CREATE_ONLY, KEEP } from '../manifest/annotations.js';
import { describe } from '../manifest/identity.js';
import { listSome } from '../messages/list.js';
import type { LiveObject } from './candidate.js';

/** What a record forbids for one member, each with the setting that says so. */
export interface Forbidden {
  prune?: string;
  delete?: string;
  update?: string;
}

/** The annotations that say the same once the record is gone. Empty if the member says it all itself. */
export function annotationsFor({ metadata }: LiveObject, forbidden: Forbidden = {}): Record<string, string> {
  const keep = keepToAdd(keepMarkers(metadata), forbidden);
  const freezes = forbidden.update !== undefined && !updateMarker(markersOf(metadata));
  return { ...(keep && { [KEEP]: keep }), ...(freezes && { [CREATE_ONLY]: 'true' }) };
}

/** One warning for each setting that is carried over, and for each marker that stops updates. */
export function intentWarnings(
  members: readonly LiveObject[],
  forbids: (member: LiveObject) => Forbidden = () => ({}),
): string[] {
  const objects = new Map<string, string[]>();
  const add = (text: string, { ref }: LiveObject): void => {
    if (!objects.has(text)) objects.set(text, []);
    objects.get(text)?.push(describe(ref));
  };
  for (const member of members) {
    const forbidden = forbids(member);
    const { [KEEP]: keep, [CREATE_ONLY]: frozen } = annotationsFor(member, forbidden);
    const settings = [...new Set([forbidden.prune, forbidden.delete])].filter(Boolean).join(' and ');
    if (keep) add(`${settings} is carried over as ${KEEP}: "${keep}"`, member);
    if (frozen) add(`${forbidden.update ?? ''} is carried over as ${CREATE_ONLY}: "true"`, member);
    const own = updateMarker(markersOf(member.metadata));
    if (own?.message) add(`${own.message}, so no apply updates it`, member);
  }
  return [...objects].map(([text, names]) => `${listSome(names, 3)}: ${text}`);
}

/** The warning for a record's rules against writing single fields. Only a manifest can say that to us. */
export const ignoredFieldsWarning = (setting: string, what: readonly string[]): string =>
  `${setting} is not carried over, so an apply sets these fields if its manifests do: ${listSome(what, 10)}. ` +
  'To keep their live values, list them in the annotation kube-inventory.dev/ignore-fields of each manifest';

export const pausedWarning = (setting: string): string =>
  `${setting} is not carried over: the old tool has stopped writing, and an apply undoes what was edited since`;
