import { markedAs, markedBy } from '../inventory/member/mark.js';
import {
  isClusterPart,
  isControllerEndpoints,
  isControlPlane,
  isNamespaceDefault,
  isTransient,
  mainManagerOf,
} from '../inventory/member/provenance.js';
import type { Skipped } from '../inventory/result.js';
import type { OwnerReference } from '../kube/resource.js';
import { LEDGER_LABEL, type InventoryId, type LedgerOwner } from '../ledger/format.js';
import { OWNER_MARK, roleOf } from '../manifest/annotations.js';
import { valueAt, type Manifest } from '../manifest/object.js';
import type { Findings, LiveObject } from './candidate.js';
import { APPLYSET_ID } from './tools/applyset.js';
import { INVENTORY_ID } from './tools/cli-utils.js';
import { KAPP_RECORD } from './tools/kapp.js';

export interface Inspected extends LiveObject {
  incidental: boolean;
  manifest?: Manifest;
  /** What it was made for, where no ownerReference says so. */
  parent?: string;
}

type Skip = Pick<Skipped, 'reason' | 'message'>;

/** Why a live candidate is left alone, if it is. */
export function skipOf(
  object: Inspected,
  { id, owner: ledgerOwner }: { id: InventoryId; owner?: LedgerOwner },
  { whyNotMember, records = [] }: Omit<Findings, 'candidates'>,
): Skip | undefined {
  const { ref, metadata } = object;
  const isRecord = ({ uid }: { uid: string }): boolean => records.some((each) => each.metadata.uid === uid);
  const skip = (reason: Skip['reason'], message: string | undefined): Skip | undefined =>
    message === undefined ? undefined : { reason, message };

  if (metadata.deletionTimestamp) return skip('terminating', 'it is being deleted');
  if (isRecord(metadata)) return skip('protected', "it is the old tool's own record");
  // An apply since the first adoption may have removed the old tool's marks.
  if (markedAs(id, ref, metadata)) return undefined;
  // A patch takes nothing from whoever made its object.
  if (roleOf(object.manifest?.metadata.annotations) === 'patch') return undefined;
  // An operator may take what its own owner holds, unless something else controls that.
  const isOwners = metadata.ownerReferences?.some(({ uid }) => uid === ledgerOwner?.uid);
  if (isOwners && !controllerOf(object, ledgerOwner)) return skip('protected', protection(object));
  const owners = (metadata.ownerReferences ?? []).filter((owner) => !isRecord(owner));
  // People write ownerReferences into manifests too, but hardly ever as a controller's.
  const owner = owners.find(({ controller }) => controller === true || object.incidental);
  return (
    skip('protected', protection(object)) ??
    skip('controlled', owner ? `it belongs to ${owner.kind} ${owner.name}` : maker(object)) ??
    skip('not-member', whyNotMember?.(object))
  );
}

const controllerOf = ({ metadata }: LiveObject, except?: LedgerOwner): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller, uid }) => controller && uid !== except?.uid);

/** Nobody's manifest made it: it is a controller's, the control plane's, or some tool's bookkeeping. */
export const isMachineMade = (object: Omit<Inspected, 'incidental'>): boolean =>
  !!object.metadata.ownerReferences?.length ||
  (protection({ ...object, incidental: true }) ?? maker({ ...object, incidental: true })) !== undefined;

function protection({ ref, metadata, incidental }: Inspected): string | undefined {
  const { labels = {} } = metadata;
  const core = (...kinds: string[]): boolean => ref.group === '' && kinds.includes(ref.kind);
  if (isNamespaceDefault(ref)) return 'the control plane puts it in every namespace';
  if (core('ConfigMap') && LEDGER_LABEL in labels) return 'it is a ledger';
  if (core('Secret') && LEDGER_LABEL in labels) return "it holds an inventory's delete hooks";
  if (core('Secret', 'ConfigMap') && labels.owner === 'helm' && ref.name.startsWith('sh.helm.release.'))
    return "it is Helm's record of a release: use --from helm:NAME";
  if (!incidental) return undefined;
  if (
    [APPLYSET_ID, INVENTORY_ID, 'kapp.k14s.io/is-app', 'kapp.k14s.io/is-app-change'].some(
      (label) => label in labels,
    )
  )
    return "it is another tool's record: use --from";
  if (core('ConfigMap') && KAPP_RECORD.test(ref.name)) return "it is kapp's record: use --from kapp:NAME";
  if (isClusterPart(ref, metadata)) return 'it is part of the cluster itself';
  return undefined;
}

/** Annotations that a controller leaves in place of an ownerReference. */
const MADE_BY: Record<string, string> = {
  'pv.kubernetes.io/provisioned-by': 'a volume provisioner',
  'cert-manager.io/certificate-name': 'cert-manager',
};

/** The managers of a member's clone or backup in another namespace. Velero also restores the original's managers. */
const CLONERS = /^(kubectl|velero|kube-inventory$)/;

function maker({ ref, metadata, incidental, parent }: Inspected): string | undefined {
  if (ref.kind === 'Endpoints' && parent) return `it is kept for ${parent}`;
  if (isControllerEndpoints(ref, metadata)) return 'the control plane keeps it for a Service';
  if (!incidental) return undefined;
  if (parent) return `it was made for ${parent}`;
  const hasCopiedMark = metadata.annotations?.[OWNER_MARK] && !markedBy(ref, metadata);
  if (hasCopiedMark && !CLONERS.test(mainManagerOf(metadata) ?? ''))
    return "it carries a copy of another object's mark";
  const controller = Object.keys(MADE_BY).find((annotation) => metadata.annotations?.[annotation]);
  if (controller) return `${MADE_BY[controller] ?? ''} made it`;
  if (isTransient(ref)) return 'programs make events and leases as they run';

  const writers = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  const system = writers.filter(({ manager }) => isControlPlane(manager));
  const systemSet = (...path: string[]): boolean => system.some(({ fieldsV1 }) => valueAt(fieldsV1, ...path));
  // Whoever set a volume's access modes made it, whoever has labelled it since.
  const madeVolume = systemSet('f:spec', 'f:accessModes');
  // Controllers annotate people's objects too, but label and type only their own.
  const madeAlone =
    system.length === writers.length && (systemSet('f:metadata', 'f:labels') || systemSet('f:type'));
  return madeVolume || madeAlone ? 'the control plane made it' : undefined;
}
