import { resolveSpelling } from '../../inventory/member/spelling.js';
import { InputError } from '../../manifest/errors.js';
import { describe, isDnsLabel } from '../../manifest/identity.js';
import { scanKinds } from '../scan.js';
import { NoRecordError, unreadableRecord, type RecordReader } from '../legacy-record.js';

const PREFIX = 'applyset.kubernetes.io/';
export const APPLYSET_ID = `${PREFIX}id`;
export const PART_OF = `${PREFIX}part-of`;

export const applyset: RecordReader = async (api, name, defaultNamespace) => {
  // As in kubectl's own flag, a parent is a Secret unless it says otherwise.
  const ref = await resolveSpelling(api, name.includes('/') ? name : `secret/${name}`, defaultNamespace);
  if (ref.group !== '' || !['Secret', 'ConfigMap'].includes(ref.kind))
    throw new InputError(`the parent of an ApplySet must be a Secret or a ConfigMap, not a ${ref.kind}`);
  const stored = await api.client.reader.get(ref, 'metadata');
  // Retiring an ApplySet leaves no trace on its members.
  if (!stored) throw new NoRecordError(describe(ref), () => true);

  const parent = { ref, metadata: stored.metadata };
  const id = parent.metadata.labels?.[APPLYSET_ID];
  if (!id) throw unreadableRecord(parent, `it has no ${APPLYSET_ID} label`);
  const listed = (key: string): string[] =>
    (parent.metadata.annotations?.[PREFIX + key] ?? '').split(',').filter(Boolean);
  const namespaces = [...new Set([ref.namespace, ...listed('additional-namespaces')])];
  if (!namespaces.every(isDnsLabel)) throw unreadableRecord(parent, 'it lists a namespace that cannot exist');

  const catalog = await api.discovery.refresh(api.client);
  const spelled = listed('contains-group-kinds').concat(listed('contains-group-resources'));
  const kinds = spelled.map((spelling) => {
    const [kind = '', ...group] = spelling.split('.');
    return catalog.spelled(spelling) ?? { group: group.join('.'), kind };
  });
  return {
    ...(await scanKinds(api, { selector: `${PART_OF}=${id}`, namespaces, kinds })),
    records: [parent],
    unlabels: true,
    retirement: (members) => [
      {
        type: 'unlabel',
        objects: members,
        label: PART_OF,
        why: 'or "kubectl apply --prune" may delete them',
      },
      { type: 'delete', objects: [parent], why: "the ApplySet's parent" },
    ],
  };
};
