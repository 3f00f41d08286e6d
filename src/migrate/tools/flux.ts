import type { Metadata } from '../../kube/resource.js';
import { itemsAt, textAt, valueAt } from '../../manifest/object.js';
import {
  remoteClusterError,
  NoRecordError,
  recordNameOf,
  readCustomRecord,
  type RecordReader,
} from '../legacy-record.js';
import { keyedCandidate } from './cli-utils.js';

const GROUP = 'kustomize.toolkit.fluxcd.io';

/** The Kustomization that an object's labels name, as `NAMESPACE/NAME`. */
export function kustomizationOf({ labels = {} }: Metadata): string | undefined {
  const name = labels[`${GROUP}/name`];
  return name && `${labels[`${GROUP}/namespace`] ?? ''}/${name}`;
}

export const flux: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  const id = `${place.namespace}/${place.name}`;
  const marked = (metadata: Metadata): boolean => kustomizationOf(metadata) === id;
  const record = await readCustomRecord(api, { group: GROUP, kind: 'Kustomization' }, place);
  if (!record) throw new NoRecordError(`Kustomization ${id}`, marked);
  if (valueAt(record.object, 'spec', 'kubeConfig')) throw remoteClusterError(record);
  return {
    candidates: itemsAt(record.object, 'status', 'inventory', 'entries').map((entry) => ({
      ...keyedCandidate(record, textAt(entry, 'id') ?? ''),
      version: textAt(entry, 'v'),
    })),
    records: [record],
    managers: ['kustomize-controller'],
    whyNotMember: ({ metadata }) => (marked(metadata) ? undefined : `its ${GROUP} labels do not name ${id}`),
    retirement: () => [
      {
        type: 'patch',
        object: record,
        patch: { spec: { suspend: true } },
        why: 'or Flux prunes the objects when the Kustomization goes',
      },
      { type: 'delete', objects: [record], why: 'only once it is suspended' },
    ],
  };
};
