import { hasCode } from '../../kube/errors.js';
import type { Api } from '../../kube/read-many.js';
import { CONFIG_MAPS, type Metadata } from '../../kube/resource.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import { itemsAt, textAt, valueAt } from '../../manifest/object.js';
import { IS_HOOK, type LiveObject } from '../candidate.js';
import { applicationForbids, applicationNotCarried } from './argocd-settings.js';
import { dropFinalizers } from '../retirement-steps.js';
import {
  remoteClusterError,
  listedCandidate,
  NoRecordError,
  recordNameOf,
  readCustomRecord,
  readRecord,
  type RecordReader,
} from '../legacy-record.js';

const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
/** Before version 3, Argo CD tracked by a label: its official chart's, or its default, which Helm charts set too. */
export const INSTANCE_LABELS = ['argocd.argoproj.io/instance', 'app.kubernetes.io/instance'] as const;
export const APPLICATION = { group: 'argoproj.io', kind: 'Application' };
// The resources finalizer has variants with a suffix, and the others run the Application's delete hooks.
const FINALIZERS = /^[^/]*\.argocd\.argoproj\.io(\/|$)/;

/** The Application that an object's tracking id names, if that id is the object's own and not a copy. */
export function applicationOf({ ref, metadata }: LiveObject): string | undefined {
  const id = metadata.annotations?.[TRACKING_ID] ?? '';
  const [, app, group, kind, namespace, name] = /^([^:]+):([^/]*)\/([^:]+):([^/]*)\/(.+)$/s.exec(id) ?? [];
  // A cluster-scoped object's id holds the Application's destination namespace.
  const own = group === ref.group && kind === ref.kind && name === ref.name;
  return own && (ref.namespace === '' || namespace === ref.namespace) ? app : undefined;
}

export const argocd: RecordReader = async (api, name, defaultNamespace) => {
  const place = recordNameOf(name, defaultNamespace);
  // An Application outside Argo CD's own namespace goes by both parts.
  const isThis = (app: string | undefined): boolean =>
    app === place.name || app === `${place.namespace}_${place.name}`;
  const keys = [...(await configuredLabel(api, place.namespace)), ...INSTANCE_LABELS];
  const labelled = ({ labels }: Metadata): string[] => keys.flatMap((key) => labels?.[key] ?? []);
  const claimed = (metadata: Metadata): boolean =>
    (metadata.annotations?.[TRACKING_ID]?.split(':', 1) ?? labelled(metadata)).some(isThis);

  const record = await readCustomRecord(api, APPLICATION, place);
  if (!record) throw new NoRecordError(`Application ${place.namespace}/${place.name}`, claimed);
  const destination = valueAt(record.object, 'spec', 'destination');
  const cluster = textAt(destination, 'server') || textAt(destination, 'name') || 'in-cluster';
  if (!/^(in-cluster$|https:\/\/kubernetes\.default\.svc\b)/.test(cluster)) throw remoteClusterError(record);

  const items = itemsAt(record.object, 'status', 'resources');
  const hooks = new Set(
    items
      .filter((item) => valueAt(item, 'hook') === true)
      .map((item) => keyOf({ ...listedCandidate(record, item), namespace: textAt(item, 'namespace') ?? '' })),
  );
  const [parent] = labelled(record.metadata);
  return {
    candidates: items.map((item) => listedCandidate(record, item)),
    records: [record],
    managers: ['argocd-controller', 'argocd-application-controller'],
    forbids: applicationForbids(record),
    notCarried: applicationNotCarried(record),
    recreator: parent && !isThis(parent) ? `Application ${parent}` : undefined,
    whyNotMember: (live) => {
      if (hooks.has(keyOf(live.ref))) return IS_HOOK;
      const member =
        live.metadata.annotations?.[TRACKING_ID] === undefined
          ? isCrd(live.ref) || claimed(live.metadata)
          : isThis(applicationOf(live));
      return member ? undefined : `neither its ${TRACKING_ID} nor a tracking label names ${place.name}`;
    },
    retirement: () => [
      ...dropFinalizers(record, FINALIZERS, 'or Argo CD deletes the objects with the Application'),
      { type: 'delete', objects: [record], why: 'only once it has no Argo CD finalizer' },
    ],
  };
};

async function configuredLabel(api: Api, namespace: string): Promise<string[]> {
  const settings = await readRecord(api, CONFIG_MAPS, { namespace, name: 'argocd-cm' }).catch(
    (error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    },
  );
  const key = textAt(settings?.object, 'data', 'application.instanceLabelKey');
  return key ? [key] : [];
}
