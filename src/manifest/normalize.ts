import { isMark, LAST_APPLIED } from './annotations.js';
import { InputError } from './errors.js';
import { ValueCounter } from './limits.js';
import { flatten } from './lists.js';
import { restoreWireNames } from './model-names.js';
import type { JsonObject, Manifest, ObjectInput } from './object.js';
import { toPlain } from './plain.js';
import { identityProblems, metadataProblems, problemAt, stringMapProblems } from './validate.js';

export interface Normalized {
  manifest: Manifest;
  /** `file:line`, or the position among the inputs. */
  origin: string;
  /** The UID that the input carried, if it was read from a cluster. */
  uid?: string;
}

const SERVER_FIELDS = new Set([
  'uid',
  'resourceVersion',
  'managedFields',
  'creationTimestamp',
  'generation',
  'selfLink',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
]);

/**
 * Copies of the inputs that say what is wanted and nothing else, ready to hash and apply.
 *
 * @throws InputError with every problem of every object.
 */
export function normalize(inputs: readonly ObjectInput[]): Normalized[] {
  const problems: string[] = [];
  const located = inputs.map((value, index) => ({ value, origin: `object ${index + 1}` }));
  const results: Normalized[] = [];
  const counter = new ValueCounter();
  for (const found of flatten(located, problems)) {
    try {
      results.push(normalizeOne(toPlain(found.object, counter), found.origin));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const cause of error.problems) problems.push(problemAt(found, cause));
      if (counter.exhausted) break;
    }
  }
  if (problems.length > 0) throw new InputError(problems);
  return results;
}

function normalizeOne(object: JsonObject, origin: string): Normalized {
  const isSecret = object.apiVersion === 'v1' && object.kind === 'Secret';
  const causes = [
    ...identityProblems(object),
    ...metadataProblems(object),
    // The API server's own complaint would quote the value.
    ...(isSecret ? ['data', 'stringData'].flatMap((field) => stringMapProblems(field, object[field])) : []),
  ];
  if (causes.length > 0) throw new InputError(causes);

  const manifest = object as Manifest;
  const { uid } = manifest.metadata;
  manifest.metadata = wantedMetadata(manifest.metadata);
  delete manifest.status;
  restoreWireNames(manifest);
  if (isSecret) foldStringData(manifest);
  // The controller fills in these rules, and each apply would wipe them.
  if (isAggregatedRole(manifest)) delete manifest.rules;
  return typeof uid === 'string' && uid ? { manifest, origin, uid } : { manifest, origin };
}

function wantedMetadata({
  namespace,
  labels,
  annotations,
  ...rest
}: Manifest['metadata']): Manifest['metadata'] {
  const kept = Object.entries(rest).filter(([key]) => !SERVER_FIELDS.has(key));
  const metadata = Object.fromEntries(kept) as Manifest['metadata'];
  if (namespace) metadata.namespace = namespace;
  if (pairs(labels).length > 0) metadata.labels = labels;
  // Null removes any other field, but kubectl reads a null annotation as an empty one.
  const annotationPairs = pairs(annotations)
    .filter(([key]) => !isMark(key) && key !== LAST_APPLIED)
    .map(([key, value]) => [key, value ?? ''] as const);
  if (annotationPairs.length > 0) metadata.annotations = Object.fromEntries(annotationPairs);
  return metadata;
}

/** The pairs of a map that has been checked to hold only strings and nulls. */
const pairs = (map: unknown): [string, string | null][] =>
  Object.entries((map ?? {}) as Record<string, string | null>);

/** The field set of a manager that applied `stringData` does not change when somebody edits `data`. */
function foldStringData(secret: Manifest): void {
  const encoded = pairs(secret.stringData).flatMap(([key, text]) =>
    text === null ? [] : [[key, Buffer.from(text).toString('base64')] as const],
  );
  if (encoded.length > 0) secret.data = Object.fromEntries([...pairs(secret.data), ...encoded]);
  delete secret.stringData;
}

function isAggregatedRole({ apiVersion, kind, aggregationRule }: Manifest): boolean {
  return kind === 'ClusterRole' && apiVersion.startsWith('rbac.authorization.k8s.io/') && !!aggregationRule;
}
