import type { Endpoint, Stored } from '../../kube/resource.js';
import { itemsAt, textAt } from '../../manifest/object.js';

export const STATEFUL_SETS: Endpoint = {
  group: 'apps',
  version: 'v1',
  kind: 'StatefulSet',
  plural: 'statefulsets',
};

/** A StatefulSet names its claims `TEMPLATE-SET-ORDINAL`. By default nothing else ties them to it. */
export const isNamedAfter = (set: string, claim: string): boolean =>
  /^(.*)-\d+$/.exec(claim)?.[1]?.endsWith(`-${set}`) ?? false;

export function makesClaim(set: Stored, claim: string): boolean {
  const stem = /^(.*)-\d+$/.exec(claim)?.[1];
  return itemsAt(set, 'spec', 'volumeClaimTemplates').some(
    (template) => stem === `${textAt(template, 'metadata', 'name') ?? ''}-${set.metadata.name}`,
  );
}
