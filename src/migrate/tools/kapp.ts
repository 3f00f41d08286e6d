import { CONFIG_MAPS } from '../../kube/resource.js';
import { scan } from '../scan.js';
import {
  itemsAt,
  NoRecordError,
  placeOf,
  readRecord,
  textAt,
  unreadable,
  type Recorded,
  type Tool,
} from '../tool.js';

const IDENTITY = 'kapp.k14s.io/identity';

export const kapp: Tool = async (api, name, defaultNamespace) => {
  const place = placeOf(name, defaultNamespace);
  // The app may well have a member of its own name. That one has an identity, and a record has none.
  const record =
    (await readRecord(api, CONFIG_MAPS, { ...place, name: `${place.name}.apps.k14s.io` })) ??
    (await readRecord(api, CONFIG_MAPS, place));
  if (!record || record.metadata.annotations?.[IDENTITY]) {
    const what = `kapp app ${place.namespace}/${place.name}`;
    throw new NoRecordError(what, ({ annotations }) => !!annotations?.[IDENTITY]);
  }

  const spec = specOf(record);
  const selector = `${textAt(spec, 'labelKey') ?? ''}=${textAt(spec, 'labelValue') ?? ''}`;
  if (!/^[\w./-]+=[\w.-]+$/.test(selector))
    throw unreadable(record, 'its data.spec has no labelKey and labelValue');
  const kinds = itemsAt(spec, 'usedGKs').map((item) => ({
    group: textAt(item, 'Group') ?? textAt(item, 'group') ?? '',
    kind: textAt(item, 'Kind') ?? textAt(item, 'kind') ?? '',
  }));
  const known = kinds.length > 0 && kinds.every(({ kind }) => kind);
  const scope = { namespaces: [place.namespace], everywhere: true, kinds: known ? kinds : undefined };
  return {
    ...(await scan(api, { selector, ...scope })),
    records: [record],
    // kapp's field manager is not absorbed: it holds the label that kapp put into immutable selectors.
    disown: ({ ref: { namespace, group, kind, name }, metadata }) =>
      metadata.annotations?.[IDENTITY]?.startsWith(`v1;${namespace}/${group}/${kind}/${name};`)
        ? undefined
        : `it has no ${IDENTITY} that names itself`,
    retirement: () => [
      { type: 'delete', objects: [record], why: 'not "kapp delete", which would delete the objects' },
    ],
  };
};

function specOf(record: Recorded): unknown {
  try {
    return JSON.parse(textAt(record.object, 'data', 'spec') ?? '');
  } catch {
    throw unreadable(record, 'its data.spec is not JSON');
  }
}
