import { markedBy } from '../inventory/member/mark.js';
import { isControllerEndpoints, isNamespaceDefault, isTransient } from '../inventory/member/provenance.js';
import type { Skipped } from '../inventory/result.js';
import { LEDGER_LABEL, nameOf, type InventoryId } from '../ledger/format.js';
import { OWNER_MARK } from '../manifest/annotations.js';
import { valueAt } from '../manifest/object.js';
import type { Found, Live } from './candidate.js';
import { APPLYSET_ID } from './tools/applyset.js';
import { INVENTORY_ID } from './tools/cli-utils.js';

export interface Subject extends Live {
  incidental: boolean;
  /** What it was made for, where no ownerReference says so. */
  parent?: string;
}

type Skip = Pick<Skipped, 'reason' | 'message'>;

/** Why a live candidate is left alone, if it is. */
export function skipOf(
  subject: Subject,
  id: InventoryId,
  { disown, records = [] }: Omit<Found, 'candidates'>,
): Skip | undefined {
  const { ref, metadata } = subject;
  const isRecord = ({ uid }: { uid: string }): boolean => records.some((each) => each.metadata.uid === uid);
  const skip = (reason: Skip['reason'], message: string | undefined): Skip | undefined =>
    message === undefined ? undefined : { reason, message };

  if (metadata.deletionTimestamp) return skip('terminating', 'it is being deleted');
  if (isRecord(metadata)) return skip('protected', "it is the old tool's own record");
  // An apply since the first adoption has removed the old tool's marks.
  if (markedBy(ref, metadata) === nameOf(id)) return undefined;
  const owners = (metadata.ownerReferences ?? []).filter((owner) => !isRecord(owner));
  // People write ownerReferences into manifests too, but hardly ever as a controller's.
  const owner = owners.find(({ controller }) => controller === true || subject.incidental);
  return (
    skip('protected', protection(subject)) ??
    skip('controlled', owner ? `it belongs to ${owner.kind} ${owner.name}` : maker(subject)) ??
    skip('not-member', disown?.(subject))
  );
}

function protection({ ref, metadata: { labels = {} }, incidental }: Subject): string | undefined {
  const core = (...kinds: string[]): boolean => ref.group === '' && kinds.includes(ref.kind);
  if (isNamespaceDefault(ref)) return 'the control plane puts it in every namespace';
  if (core('ConfigMap') && LEDGER_LABEL in labels) return 'it is a ledger';
  if (core('Secret', 'ConfigMap') && labels.owner === 'helm' && ref.name.startsWith('sh.helm.release.'))
    return "it is Helm's record of a release: use --from helm:NAME";
  if (!incidental) return undefined;
  if ([APPLYSET_ID, INVENTORY_ID, 'kapp.k14s.io/is-app'].some((label) => label in labels))
    return "it is another tool's record: use --from";
  if (core('Node') || 'kubernetes.io/bootstrapping' in labels) return 'it is part of the cluster itself';
  return undefined;
}

// The names under which the control plane writes. k3s runs all of it as one program.
const CONTROL_PLANE = ['kube-controller-manager', 'kube-apiserver', 'kube-scheduler', 'kubelet', 'k3s'];

function maker({ ref, metadata, incidental, parent }: Subject): string | undefined {
  if (ref.kind === 'Endpoints' && parent) return `it is kept for ${parent}`;
  if (isControllerEndpoints(ref, metadata)) return 'the control plane keeps it for a Service';
  if (!incidental) return undefined;
  if (parent) return `it was made for ${parent}`;
  if (metadata.annotations?.[OWNER_MARK] && !markedBy(ref, metadata))
    return "it carries a copy of another object's mark";
  if (isTransient(ref)) return 'programs make events and leases as they run';

  const writers = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  const system = writers.filter(({ manager = '' }) => CONTROL_PLANE.includes(manager));
  // Whoever set a volume's access modes made it, whoever has labelled it since.
  const made =
    system.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec', 'f:accessModes')) ||
    (system.length === writers.length &&
      system.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:labels')));
  return made ? 'the control plane made it' : undefined;
}
