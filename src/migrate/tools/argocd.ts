import type { Metadata } from '../../kube/resource.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import { valueAt } from '../../manifest/object.js';
import type { Live } from '../candidate.js';
import { dropFinalizers } from '../steps.js';
import {
  elsewhere,
  itemsAt,
  listedCandidate,
  NoRecordError,
  placeOf,
  readCustomRecord,
  textAt,
  type Tool,
} from '../tool.js';

const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
// The resources finalizer has variants with a suffix, and the others run the Application's delete hooks.
const FINALIZERS = /^[^/]*\.argocd\.argoproj\.io(\/|$)/;

/** The Application that an object's tracking id names, if that id is the object's own and not a copy. */
export function applicationOf({ ref, metadata }: Live): string | undefined {
  const id = metadata.annotations?.[TRACKING_ID] ?? '';
  const [, app, group, kind, namespace, name] = /^([^:]+):([^/]*)\/([^:]+):([^/]*)\/(.+)$/s.exec(id) ?? [];
  // A cluster-scoped object's id holds the Application's destination namespace.
  const own = group === ref.group && kind === ref.kind && name === ref.name;
  return own && (ref.namespace === '' || namespace === ref.namespace) ? app : undefined;
}

export const argocd: Tool = async (api, name, defaultNamespace) => {
  const place = placeOf(name, defaultNamespace);
  // An Application outside Argo CD's own namespace goes by both parts.
  const isThis = (app: string | undefined): boolean =>
    app === place.name || app === `${place.namespace}_${place.name}`;
  // Before version 3, Argo CD tracked by this label unless told otherwise.
  const claimed = ({ annotations, labels }: Metadata): boolean =>
    isThis(annotations?.[TRACKING_ID]?.split(':')[0] ?? labels?.['app.kubernetes.io/instance']);

  const record = await readCustomRecord(api, { group: 'argoproj.io', kind: 'Application' }, place);
  if (!record) throw new NoRecordError(`Application ${place.namespace}/${place.name}`, claimed);
  const destination = valueAt(record.object, 'spec', 'destination');
  const cluster = textAt(destination, 'server') || textAt(destination, 'name') || 'in-cluster';
  if (!/^(in-cluster$|https:\/\/kubernetes\.default\.svc\b)/.test(cluster)) throw elsewhere(record);

  const items = itemsAt(record.object, 'status', 'resources');
  const hooks = new Set(
    items
      .filter((item) => valueAt(item, 'hook') === true)
      .map((item) => keyOf({ ...listedCandidate(record, item), namespace: textAt(item, 'namespace') ?? '' })),
  );
  return {
    candidates: items.map((item) => listedCandidate(record, item)),
    records: [record],
    managers: ['argocd-controller'],
    disown: (live) => {
      if (hooks.has(keyOf(live.ref))) return 'it is a hook';
      const member =
        live.metadata.annotations?.[TRACKING_ID] === undefined
          ? isCrd(live.ref) || claimed(live.metadata)
          : isThis(applicationOf(live));
      return member ? undefined : `it has no ${TRACKING_ID} that names both ${place.name} and itself`;
    },
    retirement: () => [
      ...dropFinalizers(record, FINALIZERS, 'or Argo CD deletes the objects with the Application'),
      { type: 'delete', objects: [record], why: 'only once it has no Argo CD finalizer' },
    ],
  };
};
