import { isControllerEndpoints, isNamespaceDefault } from '../inventory/provenance.js';
import type { Skipped } from '../inventory/result.js';
import { LEDGER_LABEL } from '../ledger/format.js';
import { valueAt } from '../manifest/object.js';
import type { Found, Live } from './candidate.js';
import { APPLYSET_ID } from './tools/applyset.js';
import { INVENTORY_ID } from './tools/cli-utils.js';

export interface Subject extends Live {
  incidental: boolean;
  /** Whether its mark names this inventory and itself, or is a copy that names another object. */
  mark?: 'ours' | 'copied';
  /** What it was made for, where no ownerReference says so. */
  parent?: string;
}

type Skip = Pick<Skipped, 'reason' | 'message'>;

/** Why a live candidate is left alone, if it is. */
export function skipOf(
  subject: Subject,
  { disown, records = [] }: Omit<Found, 'candidates'>,
): Skip | undefined {
  const { metadata } = subject;
  const isRecord = ({ uid }: { uid: string }): boolean => records.some((each) => each.metadata.uid === uid);
  const skip = (reason: Skip['reason'], message: string | undefined): Skip | undefined =>
    message === undefined ? undefined : { reason, message };

  if (metadata.deletionTimestamp) return skip('terminating', 'it is being deleted');
  if (isRecord(metadata)) return skip('protected', "it is the old tool's own record");
  // An apply since the first adoption has removed the old tool's marks.
  if (subject.mark === 'ours') return undefined;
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

function maker({ ref, metadata, incidental, mark, parent }: Subject): string | undefined {
  if (ref.kind === 'Endpoints' && parent) return `it is kept for ${parent}`;
  if (isControllerEndpoints(ref, metadata)) return 'the control plane keeps it for a Service';
  if (!incidental) return undefined;
  if (parent) return `it was made for ${parent}`;
  if (mark === 'copied') return "it carries a copy of another object's mark";
  if (ref.kind === 'Event' && ['', 'events.k8s.io'].includes(ref.group)) return 'it is an event';

  const writers = (metadata.managedFields ?? []).filter(({ subresource }) => !subresource);
  const system = writers.filter(({ manager = '' }) => CONTROL_PLANE.includes(manager));
  // Whoever set a volume's access modes made it, whoever has labelled it since.
  const made =
    system.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec', 'f:accessModes')) ||
    (system.length === writers.length &&
      system.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:labels')));
  return made ? 'the control plane made it' : undefined;
}
