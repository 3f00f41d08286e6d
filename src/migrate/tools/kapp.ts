import { CONFIG_MAPS } from '../../kube/resource.js';
import { itemsAt, textAt } from '../../manifest/object.js';
import { describe } from '../../manifest/identity.js';
import { ignoredFieldsWarning } from '../intent.js';
import { scanKinds } from '../scan.js';
import {
  NoRecordError,
  recordNameOf,
  readRecord,
  unreadableRecord,
  type StoredRecord,
  type RecordReader,
} from '../legacy-record.js';

export const KAPP_IDENTITY = 'kapp.k14s.io/identity';

const CONFIG = 'kapp.k14s.io/config';

export const KAPP_RECORD = /\.apps\.k14s\.io$/;

export const kapp: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  // The app may well have a member of its own name. That one has an identity, and a record has none.
  const record =
    (await readRecord(api, CONFIG_MAPS, { ...place, name: `${place.name}.apps.k14s.io` })) ??
    (await readRecord(api, CONFIG_MAPS, place));
  if (!record || record.metadata.annotations?.[KAPP_IDENTITY]) {
    const what = `kapp app ${place.namespace}/${place.name}`;
    throw new NoRecordError(what, ({ annotations }) => !!annotations?.[KAPP_IDENTITY]);
  }

  const spec = specOf(record);
  const selector = `${textAt(spec, 'labelKey') ?? ''}=${textAt(spec, 'labelValue') ?? ''}`;
  if (!/^[\w./-]+=[\w.-]+$/.test(selector))
    throw unreadableRecord(record, 'its data.spec has no labelKey and labelValue');
  const kinds = itemsAt(spec, 'usedGKs').map((item) => ({
    group: textAt(item, 'Group') ?? textAt(item, 'group') ?? '',
    kind: textAt(item, 'Kind') ?? textAt(item, 'kind') ?? '',
  }));
  const known = kinds.length > 0 && kinds.every(({ kind }) => kind);
  const scope = { namespaces: [place.namespace], everywhere: true, kinds: known ? kinds : undefined };
  const found = await scanKinds(api, { selector, ...scope });
  const configs = found.objects.filter(({ metadata }) => metadata.labels?.[CONFIG] !== undefined);
  return {
    ...found,
    records: [record],
    notCarried: configs.map(({ ref }) =>
      ignoredFieldsWarning(`the kapp config in ${describe(ref)}`, ['those that its rebaseRules copy']),
    ),
    // kapp's field manager is not replaced: it holds the label that kapp put into immutable selectors.
    whyNotMember: ({ ref: { namespace, group, kind, name }, metadata }) =>
      metadata.annotations?.[KAPP_IDENTITY]?.startsWith(`v1;${namespace}/${group}/${kind}/${name};`)
        ? undefined
        : `it has no ${KAPP_IDENTITY} that names itself`,
    retirement: () => [
      { type: 'delete', objects: [record], why: 'not "kapp delete", which would delete the objects' },
    ],
  };
};

function specOf(record: StoredRecord): unknown {
  try {
    return JSON.parse(textAt(record.object, 'data', 'spec') ?? '');
  } catch {
    throw unreadableRecord(record, 'its data.spec is not JSON');
  }
}
