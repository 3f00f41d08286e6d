import { causesOf, immutableFields, KEEPS_OLD_VALUE } from '../../kube/errors.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { RECREATE } from '../../manifest/annotations.js';
import { isJsonObject, textAt, valueAt, type JsonObject } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { fieldChanges } from './field-changes.js';
import { withoutFilledIn } from './filled-in.js';
import { isOurApply } from '../member/fingerprint.js';
import { ExplainedError, failureOf } from '../failure.js';
import { mergedWithout } from './repair.js';

/** An update that only a new object can bring about. */
export class ImmutableError extends ExplainedError {
  constructor(ref: Ref, what: string, cause?: unknown) {
    super('immutable', `${what}. To keep the object, undo that in the manifest. ${waysOut(ref)}`, { cause });
  }
}

const annotate = (word: string): string => `annotate it ${RECREATE}: "${word}"`;

/** By `group/Kind`: what deleting one costs. */
const LOSSES: Record<string, string> = {
  '/PersistentVolumeClaim': 'and its data is lost unless the reclaim policy of its volume is Retain',
  '/PersistentVolume': 'which cuts its claim off, and its data is lost unless its reclaim policy is Retain',
  '/Namespace': 'with all that is in it',
  '/Service': 'which drops its connections and may change its addresses',
  '/Pod': 'which stops its containers and loses the data in its emptyDir volumes',
  'apps/Deployment': 'which stops all its pods at once',
  'apps/DaemonSet': 'which stops all its pods at once',
  'batch/Job': 'with its pods, and the Job runs again',
  'apiextensions.k8s.io/CustomResourceDefinition': 'with every object of its kind',
};

function waysOut({ group, kind }: Ref): string {
  if (group === 'apps' && kind === 'StatefulSet')
    return (
      `To replace it and keep its pods and their claims as they are, ${annotate('orphan')}. ` +
      'With "true" all its pods restart, and its data is lost if its claim retention policy is Delete. ' +
      'Under a new name it starts with empty volumes'
    );
  const loss = LOSSES[`${group}/${kind}`] ?? 'with whatever it owns or holds';
  return `To replace it, ${annotate('true')} or rename it: either deletes the old one, ${loss}`;
}

/** If the server refused an update as immutable, that with the ways out. Otherwise the error as it is. */
export function explainImmutable(
  ref: Ref,
  error: unknown,
  merge?: { stored: Stored; body: JsonObject },
): unknown {
  const fields = immutableFields(error);
  if (!fields) return error;
  const changed = merge ? changedImmutables(ref, merge.stored, merge.body) : [];
  const named = changed.length > 0 ? changed : fields;
  const what = `${listSome(named, 5)} ${named.length > 1 ? 'are' : 'is'} immutable`;
  return new ImmutableError(ref, named.length > 0 ? what : serversWords(error), error);
}

/** A custom kind words its refusal as it likes, so its schema shows whether the rule was `self == oldSelf`. */
export function frozenByRule(ref: Ref, schema: unknown, error: unknown): ImmutableError | undefined {
  const messagesIn = (node: unknown): string[] => {
    if (!isJsonObject(node) && !Array.isArray(node)) return [];
    const message = KEEPS_OLD_VALUE.test(textAt(node, 'rule') ?? '') && textAt(node, 'message')?.trim();
    return message ? [message] : Object.values(node).flatMap(messagesIn);
  };
  const messages = messagesIn(schema);
  const broken = causesOf(error).some(({ message }) =>
    messages.some((text) => message?.endsWith(`: ${text}`)),
  );
  return broken ? new ImmutableError(ref, serversWords(error), error) : undefined;
}

const serversWords = (error: unknown): string => failureOf(error).message.replace(/\.$/, '');

/** By `group/Kind`: the fields of `spec` that may change, where the server refuses any other as just "spec". */
const MUTABLE: Record<string, string[]> = {
  '/PersistentVolumeClaim': ['resources', 'volumeAttributesClassName'],
  '/PersistentVolume': [
    ...['capacity', 'accessModes', 'claimRef', 'persistentVolumeReclaimPolicy', 'storageClassName'],
    ...['mountOptions', 'volumeAttributesClassName'],
  ],
  'apps/StatefulSet': [
    ...['replicas', 'ordinals', 'template', 'updateStrategy', 'revisionHistoryLimit', 'minReadySeconds'],
    'persistentVolumeClaimRetentionPolicy',
  ],
};

/** Whether the server's refusal leaves open which field it means. */
export const namesNoField = ({ group, kind }: Ref, error: unknown): boolean =>
  `${group}/${kind}` in MUTABLE &&
  /^spec(\.persistentvolumesource)?$/.test(immutableFields(error)?.[0] ?? '');

/** The immutable fields in which a manifest differs from the live object. */
function changedImmutables(ref: Ref, stored: Stored, body: JsonObject): string[] {
  const mutable = MUTABLE[`${ref.group}/${ref.kind}`] ?? [];
  const written = (object: JsonObject): JsonObject =>
    withoutFilledIn(ref, { ...object, metadata: stored.metadata });
  return fieldChanges(ref, written(stored), written(mergedWithout(ref, stored, body, [], [])))
    .map(({ path }) => path.split('/').slice(1))
    .filter(([top, field = '']) => top === 'spec' && !mutable.includes(field))
    .map((steps) => steps.join('.').replace(/\.(\d+)\b/g, '[$1]'));
}

export const isService = ({ group, kind }: Ref): boolean => group === '' && kind === 'Service';

/** The server carries a Service's cluster IP over to any update that has none, even if it is `None`. */
export const staysHeadless = (ref: Ref, stored: Stored | undefined, manifest: JsonObject): boolean =>
  isService(ref) &&
  textAt(stored, 'spec', 'clusterIP') === 'None' &&
  !textAt(manifest, 'spec', 'clusterIP') &&
  textAt(manifest, 'spec', 'type') !== 'ExternalName' &&
  valueAt(manifest, 'spec', 'clusterIPs') === undefined &&
  !stored?.metadata.managedFields?.some(
    (entry) => !isOurApply(entry) && valueAt(entry.fieldsV1, 'f:spec', 'f:clusterIP'),
  );

export const headlessError = (ref: Ref): ImmutableError =>
  new ImmutableError(
    ref,
    'spec.clusterIP is immutable, so it is still headless although the manifest has dropped clusterIP: None',
  );
