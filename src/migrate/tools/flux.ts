import type { Metadata } from '../../kube/resource.js';
import { itemsAt, textAt, valueAt } from '../../manifest/object.js';
import {
  remoteClusterError,
  NoRecordError,
  recordNameOf,
  readCustomRecord,
  type RecordReader,
} from '../legacy-record.js';
import { ignoredFieldsWarning, pausedWarning, type Forbidden } from '../intent.js';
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
    forbids: () => forbiddenBy(record.object.spec),
    notCarried: notCarried(record.object.spec),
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

function forbiddenBy(spec: unknown): Forbidden {
  const prune = valueAt(spec, 'prune') === true ? undefined : "the Kustomization's prune: false";
  const policy = textAt(spec, 'deletionPolicy') ?? 'MirrorPrune';
  if (policy === 'MirrorPrune') return { prune, delete: prune };
  const deletes = policy === 'Delete' || policy === 'WaitForTermination';
  return { prune, delete: deletes ? undefined : `the Kustomization's deletionPolicy: ${policy}` };
}

function notCarried(spec: unknown): string[] {
  const ignored = itemsAt(spec, 'ignore').flatMap((rule) =>
    itemsAt(rule, 'paths').map(
      (path) => `${String(path)} of ${textAt(rule, 'target', 'kind') ?? 'any kind'}`,
    ),
  );
  return [
    ...(ignored.length > 0 ? [ignoredFieldsWarning("the Kustomization's ignore", ignored)] : []),
    ...(valueAt(spec, 'suspend') === true ? [pausedWarning("the Kustomization's suspend: true")] : []),
  ];
}
